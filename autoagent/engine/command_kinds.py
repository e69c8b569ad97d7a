"""Which shell commands are of one kind, so that "always" for one of them covers the others.

Any program may be a wrapper for another, and any option may run or delete something. So a kind is
wider than the exact line only for known programs with known options, in a line that the shell takes
as plain words.
"""

import re
import shlex

# A folder and variables, which count as a part of the kind's name.
_SETTING = re.compile(r"(?:cd [\w./-]+ && )?(?:[A-Z_][A-Z0-9_]*=[\w./:,-]* )*")
# Quotes may hold spaces and patterns, but nothing that the shell would expand or act on.
_PLAIN = re.compile(r"""(?:[\w./:=@%+, -]|'[^'\n]*'|"[^"\\$`!\n]*")+""")
# Showing less of the output makes no other kind.
_CLIPPED = re.compile(r"(?: 2>&1)?(?: \| (?:head|tail)(?: -n ?\d+| -\d+)?)?\Z")
_TOOL = (
    r"pytest|unittest|mypy|pyright|flake8|pylint|black|isort|ruff (?:check|format)"
    r"|eslint|prettier|tsc|jest|vitest|rspec|rubocop|phpunit|gofmt"
)
_OF_TOOLS = (
    r"-[qvxs]+|-[kmnt]|-run|-count|-race|--(?:|quiet|verbose|lf|ff|tb|maxfail|durations|no-header"
    r"|collect-only|check|diff|strict|watch|run|release|workspace|lib|nocapture|noEmit)"
)
# Programs, and the options that leave them of the same kind.
_KINDS = {
    rf"(?:(?:uv|poetry|pdm) run |npx |bundle exec |\.?venv/bin/)?(?:python3? -m )?(?:{_TOOL})": (
        _OF_TOOLS
    ),
    # A bare word after a script may be its subcommand.
    r"(?:\.?venv/bin/)?python3? [\w./][\w./-]*\.py(?: [A-Za-z][\w-]*)?": _OF_TOOLS,
    r"(?:npm|pnpm|yarn|bun) (?:test|run \w[\w.:-]*)": _OF_TOOLS,
    r"(?:cargo|go) (?:build|check|clippy|fmt|test|vet)": _OF_TOOLS,
    r"git (?:blame|diff|log|show|status)": (
        r"-[bpsw]+|-[nL]|-\d+|--(?:|stat|oneline|short|porcelain|cached|staged|name-only|graph|all)"
    ),
    r"git (?:add|commit|switch)": r"-[aqv]*m|-[Aacquv]|--(?:|all|message|quiet)",
    r"mkdir|touch": r"-p",
}


def kind_of(command_line: str) -> str:
    """As it is shown: `git commit ...` for a kind with further arguments, else the line."""
    line = _CLIPPED.sub("", command_line.strip(" \n"), count=1)
    start = setting.end() if (setting := _SETTING.match(line)) else 0
    if _PLAIN.fullmatch(line, start):
        for program, options in _KINDS.items():
            if found := re.compile(rf"(?:{program})(?= |$)").match(line, start):
                words = shlex.split(line[found.end() :])
                # `@file` brings in more options.
                given = [word.partition("=")[0] for word in words if word.startswith(("-", "@"))]
                if all(re.fullmatch(options, option) for option in given):
                    return f"`{line[: found.end()]} ...`"
    return f"exactly `{line}`"
