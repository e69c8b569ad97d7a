"""Which shell commands are of one kind, so that "always" for one of them covers the others.

Any program may be a wrapper for another, so only known ones have a kind that is wider than the
exact line, and only in a line that the shell takes as plain words.
"""

import re
import shlex

# Quotes may hold spaces and patterns, but nothing that the shell would expand or act on.
_PLAIN = re.compile(r"""(?:[\w./:=@%+, -]|'[^'\n]*'|"[^"\\$`!\n]*")+""")
_NAME = r"\w[\w.:-]*"
_TOOL = (
    r"pytest|unittest|mypy|pyright|flake8|pylint|black|isort|ruff (?:check|format)"
    r"|eslint|prettier|tsc|jest|vitest|rspec|rubocop|phpunit|ctest|gofmt"
)
_KIND = re.compile(
    rf"""(?:
        (?:(?:uv|poetry|pdm)\ run\ |npx\ |bundle\ exec\ |\.?venv/bin/)?
        (?:python3?\ -m\ )?(?:{_TOOL.replace(" ", "[ ]")})
      | (?:\.?venv/bin/)?python3?\ [\w./][\w./-]*\.py
      | git\ (?:add|blame|branch|checkout|commit|diff|fetch|log|merge|mv|pull|push|reset|restore
                |rm|show|stash|status|switch|tag)
      | (?:npm|pnpm|yarn|bun)\ (?:test|install|ci|run\ {_NAME})
      | (?:cargo|go|dotnet)\ (?:build|check|clippy|fmt|test|vet)
      | mkdir|touch|cp|mv|rm
    )(?=\ |$)""",
    re.VERBOSE,
)
# With one of these options, a known program runs what the line names.
_RUNS_ANOTHER = re.compile(
    r"--?(?:exec|toolexec|vettool|ldflags|config|upl|rece|ext-diff|script-shell|node-options"
    r"|python-exec|init-hook|require|eval|call|pdbcls)"
)


def kind_of(command_line: str) -> str:
    """As it is shown: `git commit ...` for a kind with any further arguments, else the line."""
    line = command_line.strip(" \n")
    if _PLAIN.fullmatch(line) and (kind := _KIND.match(line)):
        rest = shlex.split(line[kind.end() :])
        if not any(_RUNS_ANOTHER.match(word) for word in rest):
            return f"`{kind[0]} ...`"
    return f"exactly `{line}`"
