"""Finding credentials in a text, by their own shape or by what stands beside them.

Each search starts at a fixed word and then reads a bounded stretch, or one that it does not read
again, so the time is linear. No credential spans two lines, so masking keeps the line numbers.
"""

import os
import re
import string
from collections.abc import Iterator
from functools import lru_cache

Span = tuple[int, int]

_SHORT = 20_000
# A prefix, and what must follow it.
_KINDS = {
    "api": r"sk-[\w-]{20,}",
    "github": r"gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{20,}",
    "gitlab": r"gl(?:pat|dt|rt|ptt)-[\w-]{16,}(?:\.\w{2}\.\w{9})?",
    "aws": r"A[KS]IA[A-Z0-9]{16}\b",
    "google": r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{30,}",
    "slack": r"xox[abeprs]-[\w-]{16,}|xapp-\d-[\w-]{16,}",
    "stripe": r"sk_(?:live|test)_\w{16,}|rk_(?:live|test)_\w{16,}|whsec_[\w+/=]{24,}",
    "huggingface": r"hf_[A-Za-z0-9]{30,}",
    "npm": r"npm_[A-Za-z0-9]{30,}",
    "pypi": r"pypi-Ag[\w-]{30,}",
    "sendgrid": r"SG\.[\w-]{20,30}\.[\w-]{30,}",
    "docker": r"dckr_pat_[\w-]{20,}",
    "digitalocean": r"do[por]_v1_[a-f0-9]{60,}",
    "shopify": r"shp(?:at|ca|pa|ss)_[a-f0-9]{32,}",
    "vault": r"hv[sb]\.[\w-]{24,}",
    "groq": r"gsk_[A-Za-z0-9]{40,}",
    "xai": r"xai-[A-Za-z0-9]{40,}",
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    "jwt": r"eyJ[\w-]{8,500}\.eyJ[\w-]{8,}\.[\w-]{16,}",
}
_KIND = re.compile("|".join(f"(?P<{kind}>{shape})" for kind, shape in _KINDS.items()), re.ASCII)
# Without groups, and with the look behind after the first letter, the search is much quicker.
_KEY = re.compile(
    "|".join(
        rf"{shape[0]}(?:(?<![A-Za-z0-9].)|(?<=\\[nrt].)|(?<=%[0-9A-F]{{2}}.)){shape[1:]}"
        for shapes in _KINDS.values()
        for shape in re.split(r"\|(?![^(]*\))", shapes)
    ),
    re.ASCII,
)
_RANDOM = re.compile(r"[A-Za-z0-9]{12}")
# These are part of a link that is made to be followed, and soon expires.
_SIGNED_LINK = re.compile(r"(?:Credential|AWSAccessKeyId|[?&]jwt)=\Z")
_WEBHOOK = re.compile(
    r"\.com/(?:services/T\w{6,15}/B\w{6,15}|api/webhooks/\d{15,22})/([\w-]{20,})", re.ASCII
)
_IN_URL = re.compile(
    r"://(?:[^\s/:\"'<>?#\[]{,200}:(?!\d+[?#,;])([^\s/\"'<>`]{1,500})|([A-Za-z0-9]{32,200}))"
    r"@(?=[\w\[$%{])(?!sha256:)"
)
# What follows a host's port is a path, and not the rest of a password.
_IN_URL_WITH_SLASH = re.compile(
    r"://([\w.%+@-]{,200}):(?!(?:\d{,5}|\$\w+|%\w|(?i:port))[/?#,;])"
    r"([^\s/@\"'<>`]{1,200}/[^\s@\"'<>`]{,300})(?<!/)@(?=[\w\[$%{])(?!sha256:)"
)
_IN_COMMAND = r"(?:[^\n|;&]|\\\r?\n){,300}?"
_ARGUMENT = r"((?<=')[^'\n]{1,200}(?=')|(?<=\")[^\"\n]{1,200}(?=\")|[^\s\"'`\\]{1,200})"
_LOGIN_FLAGS = (
    re.compile(
        rf"curl {_IN_COMMAND}(?<!\S)(?:-[a-zA-Z]{{,5}}u ?|--(?:proxy-)?user[ =])"
        rf"[\"']?[\w.@+$-]{{1,100}}:{_ARGUMENT}"
    ),
    re.compile(rf"mysql(?:dump|admin)? {_IN_COMMAND}(?<!\S)-p[\"']?{_ARGUMENT}"),
)
_SECRET_FLAG = re.compile(rf"--(?:\w{{1,20}}-)?(?:password|secret|token|api-key) [\"']?{_ARGUMENT}")
_NETRC = re.compile(r"password[ \t]+(?:\"([^\"\n]{1,200})\"|([^\s\"]{1,200}))")
_NETRC_ENTRY = re.compile(
    r"(?:(?:^|:)[ \t+-]*default\s+login\s+\S+|\bmachine\s+\S+\s+login\s+\S+"
    r"|\bmachine\s+(?:\S+\.\S+|localhost))\s+(?:(?:account|port)\s+\S+\s+)?\Z",
    re.M,
)
_PGPASS = re.compile(r":(?:543\d|6432|\*):[\w*-]{1,64}:[\w*.@-]{1,64}:(\S{1,200})(?=\r?$)", re.M)

_BLOCK_EDGE = re.compile(r"-----(BEGIN|END) ([A-Z0-9 ]{1,40})-----")
_PUTTY_KEY = re.compile(r"Private-Lines: \d+((?:\s+[A-Za-z0-9+/=]+(?=\r?\n)){1,200})")
_LONGEST_BLOCK = 20_000
_BASE64 = re.compile(r"(?:(?<!\\)[A-Za-z0-9/]|(?<=[^\n])\+|\\/)(?:[A-Za-z0-9+/]|\\/)*={,2}")
_ESCAPED_BREAK = re.compile(r"\\[nr]")
# A key's line is 64 wide, or 70 for OpenSSH. Each of its characters becomes an "a" to find one.
_AS_BASE64 = bytes(97 if re.match(rb"[A-Za-z0-9+/]", bytes([n])) else 32 for n in range(256))
_LONG_RUN = re.compile(b"a" * 64 + b"+")
_LINE_START = re.compile(r"(?:^|\n|\d[:\t]|(?:^|[\n-])\d+-|@@|\.\w{3}:)[-+<>]?[ \t]*[\"']?\Z")
_LINE_END = re.compile(r"(?:\\n)?[\"']?[ ,+\\]{,3}(?:\r?\n|\Z)")
_BEFORE_END = re.compile(r"(?<![^\s:])([A-Za-z0-9/][A-Za-z0-9+/=]{7,})\r?\n[-+]?[ \t]*\Z")
_LAST_LINE = re.compile(r"\r?\n[-+]?[ \t]*((?:[A-Za-z0-9+/]{4}){1,16}[A-Za-z0-9+/=]{,4})$", re.M)

# In lower case. The word, the rest of the name, and the sign that gives it a value.
_SETTING = re.compile(
    rb"(?:key|token|secret|pass|pw|auth|credential)[\w-]{,30}(?:\\?[\"'])?\]?"
    rb"(?:[ \t]{,30}(?:: ?str ?=|=>|:=|[=:])[ \t]{,30}|>"
    # The name may itself be a value, in a field or as a call's first argument.
    rb"|(?P<field>(?:[\s,]|\\n)[\s\d:+-]{,80}[\"']?value[\"']? {,30}[=:] {,30})"
    rb"|(?P<argument>(?<=[\"']) ?, {,30}(?=[\"'])))"
)
_IN_NAME = string.ascii_letters + string.digits + "_-"
_CREDENTIAL = re.compile(
    r"(?:password|passwd|passphrase|secret|token|(?<![a-z])(?:pass|auth)|[-_]pwd?|authorization"
    r"|(?:api|access|account|admin|app|auth|client|consumer|deploy|encryption|licen[cs]e|master"
    r"|private|secret|service|signing)[-_]?key)"
    r"(?:[-_]?(?:\d+|base|data|value|dev|test|staging|prod|production|live|old|new))*$",
    re.I,
)
_CREDENTIAL_VARIABLE = re.compile(r"(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(?:_|$)")
_PASSWORD = re.compile(r"pass|pwd?$|secret", re.I)
# A place in a list, a token against forgery, a public key, or where a credential is kept.
_NO_CREDENTIAL = re.compile(
    r"^-*(?:(?:next|prev|previous|start|new|last|page|sync|cursor|forward|backward)[-_]?)+token$"
    r"|(?:continu|resum|[cx]srf|idempot|next[-_]?page)[a-z]*[-_]?(?:token|key)$"
    r"|(?:gpg|cache)[-_]?key$|^(?!.*(?:pass|secret|private)).*(?:public|publishable).*(?:key|token)$"
    r"|(?:path|file|dir|name|id|url|uri|hash|sha\d*|arn)$",
    re.I,
)
_QUOTED = re.compile(r"(\\?[\"'])(?:(?:Bearer|Basic|[Tt]oken) )?((?:(?!\1)[^\n]){1,4000})\1")
_BARE = re.compile(r"(?:(?:Bearer|Basic|[Tt]oken) )?([!#-&(-_a-~]+)")
_BARE_END = re.compile(r"\\[nr]|</|[,;]$")
_NEXT_PAIR = re.compile(r"[;&,][\w ]{1,40}[=:]")
_CALL_START = re.compile(r"(define)? ?\(\s*[\"']\Z")
_VARIABLE_START = re.compile(r"(?:^|[\n:\"']|\\n|\d\t|export|ENV|-e|[#+-])[ \t]*\Z")
_SECTION = re.compile(r"^[-+ ]?\[[\w .:/-]+\]\s*\n(?:[-+ ]?[\w-]+ *[=:].*\n)*[-+ ]?\Z", re.M)
_CODE = re.compile(r"[(\[{<]|^[*&!@\\-]|^[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+[!?)]*$")
_FIELD = re.compile(r"\$\{\w[^}]*\}?|\{\{[^}]*\}*|\{[\w.\[\]]*\}|%\(\w+\)s|^%s|%s$")
_REFERENCE = re.compile(
    r"^\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|\d)$|^\$\(|^%\w+%$|^<.*>$"
    r"|\[secret|^\W+$|\.\.\.|…|\*\*\*|://|^\.\.?/"
)
_DUMMY = re.compile(
    r"example|dummy|(?<![a-z0-9])fake|placeholder|redacted|change[-_]?(?:me|this)|your[-_]|xxxxx|0{12}"
    r"|^(?:my|test|the|some|db)?[-_]?(?:pass(?:word|wd)?|pwd?|secret|token|(?:api[-_]?)?key|test"
    r"|postgres|mysql|root|admin|guest|user|foo|bar|none|null|true|false|str(?:ing)?"
    r"|x-oauth-basic)(?:1|123)?$",
    re.I,
)
# A version, a contract's address, a hash with its name, or a test's own value.
_PUBLIC = re.compile(
    r"(?:npm:|workspace:)?[\^~<>=v]*\d+\.[\dx*]+(?:\.|$)|0x[0-9a-fA-F]{40}$|sha\d+[-:]|github:"
    r"|(?i:test|mock|sample)[-_a-z]"
)
_LONGEST_NAME = 50
_IDENTIFIER = re.compile(r"\$?[A-Za-z_]+\d{,3}(?:[A-Z_][A-Za-z_]*\d?)?")
_TYPE_NAME = re.compile(r"\w+(?:Key|Token|Secret|Password|Auth)[A-Za-z]*")
_WORD = re.compile(
    r"(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15}|Id|ID|At|By|On|Of|To|No)*|[A-Z]{1,15})\d{,2}"
)
_NUMBER = re.compile(r"(?<![^\W_])\d{1,19}(?:T\d{1,6})?Z?(?![^\W_])")
_FILE = re.compile(
    r"\.envrc|.+\.(?:env|pem|key|ppk|tfvars)|[._]netrc|\.(?:npmrc|pypirc|pgpass|git-credentials)"
    r"|credentials(?:\.\w+)?|secrets?\.(?:toml|ya?ml|json)|id_(?:rsa|dsa|ecdsa|ed25519)"
)


def find(text: str) -> list[Span]:
    """Where the credentials are, in order. No two overlap."""
    return list(_find_short(text)) if len(text) <= _SHORT else _find(text)


@lru_cache(256)
def _find_short(text: str) -> list[Span]:
    """Every event repeats the names of fields and files, and a result is read again as one."""
    return _find(text)


def _find(text: str) -> list[Span]:
    data = text.encode("ascii", "replace")  # A byte for each character.
    found = [*_keys(text), *_passwords(text), *_private_keys(text, data), *_settings(text, data)]
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def kind_of(value: str) -> str | None:
    """Whose key it is, if it has a well-known shape."""
    return found.lastgroup if (found := _KIND.fullmatch(value)) else None


def is_credentials_file(name: str) -> bool:
    """Whether files of this name usually hold credentials."""
    return bool(_FILE.fullmatch(name))


def is_made_of_words(value: str) -> bool:
    """As a column, an address or a list of hosts is, and a generated key is not."""
    parts = [part for part in re.findall(r"[^\W_]+", value) if not re.fullmatch(r"\d{,5}", part)]
    if not parts:
        return "." in value
    return all(_WORD.fullmatch(part) or not part.isascii() for part in parts)


def is_data(value: str) -> bool:
    """Made of words, numbers and dates, as a limit or the key of a row is."""
    return is_made_of_words(_NUMBER.sub("n", value))


def is_path(value: str) -> bool:
    """As in `SSH_KEY`. A key in base64 may start with a slash too."""
    return value.startswith("~/") or (
        value.startswith("/") and os.path.isdir("/" + (value.split("/")[1] or "-"))
    )


def _before(text: str, position: int, length: int) -> str:
    """It starts with "x" if the text goes on before it, so that `^` does not match there."""
    return text[:position] if position <= length else "x" + text[position - length : position]


def _keys(text: str) -> Iterator[Span]:
    for found in _KEY.finditer(text):
        key = found[0]
        # As in the name of a style or a branch: sk-folding-cube-with-shadow.
        is_name = not _RANDOM.search(key) and is_made_of_words(key)
        if not (
            is_name or _DUMMY.search(key) or _SIGNED_LINK.search(_before(text, found.start(), 20))
        ):
            yield found.span()
    yield from (found.span(1) for found in _WEBHOOK.finditer(text) if _is_real(found[1]))


def _is_real(value: str) -> bool:
    rest, fields = _FIELD.subn("-", value)
    # A generated key may hold by chance what looks like a template's field.
    is_template = fields and (len(rest) - fields < 10 or " " in rest or is_data(rest))
    return not (is_template or _DUMMY.search(value) or _REFERENCE.search(rest))


def _passwords(text: str) -> Iterator[Span]:
    for found in _IN_URL.finditer(text):
        value = found[group := found.lastindex or 0]
        # A local service's password is often its user's name.
        if len(value) > 3 and _is_real(value) and not found[0].startswith(f"://{value}:"):
            yield found.span(group)
    for found in _IN_URL_WITH_SLASH.finditer(text):
        is_host = "." in found[1] or found[1] == "localhost"
        if _is_real(found[2]) and not (is_host and is_data(found[2])):
            yield found.span(2)
    for flag in _LOGIN_FLAGS:
        yield from (m.span(1) for m in flag.finditer(text) if len(m[1]) > 5 and _is_real(m[1]))
    for found in _SECRET_FLAG.finditer(text):
        value = found[1]
        is_exempt = _NO_CREDENTIAL.search(found[0].split()[0]) or _CODE.search(value)
        if _is_generated(value) and _is_real(value) and not (is_exempt or is_path(value)):
            yield found.span(1)
    yield from (found.span(1) for found in _PGPASS.finditer(text) if _is_real(found[1]))
    for found in _NETRC.finditer(text):
        value, before = found[group := found.lastindex or 0], _before(text, found.start(), 200)
        is_alone = _LINE_START.search(before[-30:]) and _LINE_END.match(text, found.end())
        is_entry = ("machine" in before or "default" in before) and _NETRC_ENTRY.search(before)
        if (is_entry or (is_alone and _is_generated(value))) and _is_real(value):
            yield found.span(group)


def _is_generated(value: str) -> bool:
    return len(value) >= 8 and " " not in value and not is_made_of_words(value)


def _private_keys(text: str, data: bytes) -> Iterator[Span]:
    """Each line of a key, also where its first line, its last or both are not in the text."""
    edges, done = list(_BLOCK_EDGE.finditer(text)), 0
    for index, edge in enumerate(edges):
        is_private = "PRIVATE KEY" in edge[2]
        if edge[1] == "END":
            if is_private and done < edge.start():
                yield from _key_lines(text, data, done, edge.start())
                if last := _BEFORE_END.search(text, max(done, edge.start() - 100), edge.start()):
                    yield last.span(1)
            done = edge.end()
            continue
        yield from _key_lines(text, data, done, edge.start())
        following = edges[index + 1] if index + 1 < len(edges) else None
        done = min(following.start() if following else len(text), edge.end() + _LONGEST_BLOCK)
        if is_private:
            yield from _block_lines(text, edge.end(), done)
    yield from _key_lines(text, data, done, len(text))
    for found in _PUTTY_KEY.finditer(text):
        yield from (line.span() for line in _BASE64.finditer(text, *found.span(1)))


def _block_lines(text: str, start: int, end: int) -> Iterator[Span]:
    """What follows a key's first line, up to where it is clear that prose or code does."""
    body = _ESCAPED_BREAK.sub("  ", text[start:end])
    last = 0
    for found in _BASE64.finditer(body):
        if found.start() - last > 300:
            return
        line = found[0]
        is_last = last and (line.endswith("=") or re.match(r"\s*$", body[found.end() :][:20]))
        if is_last or (len(line) >= 16 and _is_generated(line) and not _DUMMY.fullmatch(line)):
            yield start + found.start(), start + found.end()
            last = found.end()


def _key_lines(text: str, data: bytes, start: int, end: int) -> Iterator[Span]:
    """Lines that are laid out as a key's, with no first line to say that they are public."""
    for run in _LONG_RUN.finditer(data[start:end].translate(_AS_BASE64)):
        first, last = start + run.start(), start + run.end()
        first += last - first in (65, 71) and text[first] == "+"  # In a diff.
        line = text[first:last]
        if (
            len(line) in (64, 70)
            and line.lower() != line != line.upper()
            and not line.isalpha()  # A sequence of genes. One line in 500,000 of a key is so.
            and _LINE_START.search(_before(text, first, 40))
            and _LINE_END.match(text, last)
            and not is_made_of_words(line)
        ):
            yield first, last
            short = _LAST_LINE.match(text, last)
            if short and len(short[1]) < len(line) and not is_made_of_words(short[1]):
                yield short.span(1)


def _settings(text: str, data: bytes) -> Iterator[Span]:
    """Values that are given to a name such as DB_PASSWORD or _authToken."""
    data, position = data.lower(), 0
    while found := _SETTING.search(data, position):
        position, start = found.end(), found.start()
        head = text[max(start - 60, 0) : start]
        start -= len(head) - len(head.rstrip(_IN_NAME))
        start += text.startswith("\\n", max(start - 1, 0))  # A line break, as repr shows it.
        sign = text[start:position].lstrip(_IN_NAME)
        name = text[start : position - len(sign)]
        is_variable = name.isupper() and (sign == "=" or bool(found.lastgroup))
        is_credential = _CREDENTIAL.search(name)
        if not (is_credential or (is_variable and _CREDENTIAL_VARIABLE.search(name))):
            continue
        before = _before(text, start, 300)
        # A token in a link is needed to follow that link.
        in_link = before.endswith(("?", "&", "&amp;"))
        if _NO_CREDENTIAL.search(name) or (in_link and not _PASSWORD.search(name)):
            continue
        call = found["argument"] and _CALL_START.search(before[-30:])
        if found["argument"] and not call:
            continue
        is_assigned = is_variable and _VARIABLE_START.search(before[-30:])
        if name == "secret" and before.endswith("["):  # A placeholder.
            continue
        if quoted := _QUOTED.match(text, position):
            first, last = quoted.span(2)
        elif bare := _BARE.match(text, position, position + 4_000):
            first, last = bare.span(1)
            last = first + cut.start() if (cut := _BARE_END.search(bare[1])) else last
            if pair := _NEXT_PAIR.search(text, first, last):
                # Only a query or a connection string has more pairs on the line.
                goes_on = (is_assigned and is_credential) or (pair[0][0] == "&" and sign != "=")
                if not (goes_on and _is_real(text[first : pair.start()])):
                    last = pair.start()
        else:
            continue
        value = text[first:last]
        position = position if " " in value else last
        # In a file of settings every value is a literal, so words may be a password too.
        if call:
            is_setting = bool(call[1])
        elif found["field"]:
            is_setting = is_variable or before.endswith(('key="', 'name="'))
        elif is_variable and not in_link:
            is_setting = bool(is_assigned) and not text.startswith(",", last + bool(quoted))
        else:
            is_setting = not quoted and bool(in_link or _SECTION.search(before))
        if is_setting and is_credential:
            is_secret = len(value) >= 6 and not (
                (value.isdigit() and "pass" not in name.lower())
                or (not quoted and re.match(r"[a-z_.]+(?:[(\[]|\.[A-Z_]+$)", value))
            )
        else:
            is_literal = quoted or is_setting or not (_CODE.search(value) or _is_name(value))
            is_secret = bool(is_literal) and _is_generated(value) and not _PUBLIC.match(value)
        if not is_credential and is_data(value):  # As in TOKEN_LIMIT or START_KEY.
            continue
        if is_secret and _is_real(value) and not is_path(value):
            yield first, last


def _is_name(value: str) -> bool:
    """A variable or a number in code, such as `newAPIToken` or `token_v2)`."""
    name = value.rstrip("):}]")
    if len(name) > _LONGEST_NAME:
        return False
    if name.isdigit() or _TYPE_NAME.fullmatch(name):
        return True
    # Random letters change case more often than words do.
    return bool(_IDENTIFIER.fullmatch(name)) and len(re.findall("[a-z][A-Z]", name)) * 5 < len(name)
