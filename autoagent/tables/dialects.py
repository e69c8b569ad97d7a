"""Reading one statement, in whichever dialect of SQL it is written. Nothing here sees a table."""

import logging
import re
from contextlib import suppress

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line
from autoagent.tables.catalog import LISTS, SUFFIXES
from autoagent.tables.names import quoted

DIALECT = "duckdb"
MAX_CHARACTERS = 100_000
_OTHERS = {
    **dict.fromkeys(("date_format", "str_to_date", "curdate", "monthname"), "mysql"),
    **dict.fromkeys(("to_char", "to_date"), "postgres"),
    "getdate": "tsql",
}
_FILE = rf"[\w./-]+\.(?:{'|'.join(suffix[1:] for suffix in (*SUFFIXES, *LISTS))})\b"
# Strings, quoted names and comments come first, so that nothing inside them is touched.
_FOREIGN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|--[^\n]*|/\*.*?\*/"""
    r"""|`(?P<ticks>[^`]+)`|(?<![\w\])'"])\[(?P<brackets>[^\W\d][^\[\]',:]*)\]"""
    rf"|\b(?P<word>(?:from|join|update|into|describe)\s+)(?P<file>{_FILE})"
    r"|\b(?P<days>datediff)(?=\s*\((?!\s*'?(?:year|quarter|month|week|day|hour|minute|second)s?'?\s*,))",
    re.I | re.S,
)
_TOP = re.compile(
    r"\s*select\s+(?:distinct\s+)?(top\s*\(?(\d+)\)?)(?!\s*(?:percent|with)\b)\s", re.I
)
_LOOK = re.compile(r"\s*(?:show\s+(?:all\s+)?tables|\.tables)\W*|\W*", re.I)
_COLUMNS = re.compile(
    r"\s*(?:pragma\s+table_info\s*\((.+)\)|(?:show\s+columns\s+from|desc|describe)\s+(?!select\b)(.+?))[\s;]*",
    re.I,
)
_FILE_READER = re.compile(r"read_(csv|csv_auto|xlsx|excel)\b", re.I)

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)


def parse(sql: str) -> exp.Expr:
    """Raises `CommandError`. Asking for the list of tables gives a bare `Show`."""
    if len(sql) > MAX_CHARACTERS:
        raise CommandError(f"A statement has at most {MAX_CHARACTERS:,} characters. Split it.")
    sql = re.sub(r"\A\s*```\w*\n|```\s*\Z", "", sql)
    if _LOOK.fullmatch(sql):
        return exp.Show()
    sql = _FOREIGN.sub(_with_quotes, sql)
    if about := _COLUMNS.fullmatch(sql):
        sql = f"DESCRIBE FROM {about[1] or about[2]}"
    if top := _TOP.match(sql):
        sql = sql[: top.start(1)] + sql[top.end(1) :]
    try:
        statements = [
            s for s in sqlglot.parse(sql, read=DIALECT) if s and not isinstance(s, exp.Semicolon)
        ]
    except (SqlglotError, RecursionError) as error:
        raise CommandError(_not_understood(error)) from None
    if len(statements) != 1:
        raise CommandError("Give one statement at a time. WITH joins several steps into one.")
    if top and isinstance(first := statements[0], exp.Query):
        if not isinstance(first, exp.Select):
            raise CommandError("In place of TOP, put LIMIT at the end of the SELECT, in brackets.")
        first.limit(int(top[2]), copy=False)
    for node in reversed(list(statements[0].walk())):
        if (other := _in_our_dialect(node)) is not node:
            node.replace(other)
    return statements[0]


def _with_quotes(found: re.Match[str]) -> str:
    if found["days"]:  # MySQL's, which names no unit.
        return "days_apart"
    name = found["ticks"] or found["brackets"] or found["file"]
    return (found["word"] or "") + quoted(name) if name else found[0]


def _not_understood(error: Exception) -> str:
    where = ""
    if isinstance(error, ParseError) and error.errors:
        first = error.errors[0]
        near = f"{first['start_context'][-30:]}{first['highlight']}"
        where = f' at the end of "{one_line(near, 80)}"'
    return (
        f"The SQL cannot be read{where}. Check its commas, brackets and quotes. Text goes in "
        "'single quotes', and a name that has spaces or is a word of SQL in \"double quotes\"."
    )


def _in_our_dialect(node: exp.Expr) -> exp.Expr:
    if isinstance(node, exp.Anonymous):
        name, args = node.name.lower(), node.expressions
        if name == "isnull" and len(args) == 2:
            return exp.func("coalesce", *args)
        if name == "days_apart" and len(args) == 2:
            return exp.paren(exp.cast(args[0], "date") - exp.cast(args[1], "date"))
        if name == "julianday" and len(args) == 1:
            day = exp.CurrentTimestamp() if args[0].name == "now" else args[0]
            return exp.paren(
                exp.Anonymous(this="julian", expressions=[exp.cast(day, "timestamp")]) - 0.5
            )
        if name in _OTHERS:
            with suppress(SqlglotError, ValueError):
                return exp.func(name, *args, dialect=_OTHERS[name])
    elif isinstance(node, exp.ToChar) and node.args.get("format"):
        return exp.func("to_char", node.this, node.args["format"], dialect="postgres")
    elif isinstance(node, exp.Date) and node.this and node.this.is_string and node.name == "now":
        node.set("this", exp.CurrentDate())
    elif isinstance(node, exp.DataType) and not node.expressions:
        # Here a bare REAL has only seven digits, and a bare DECIMAL three decimals.
        if node.is_type("float", "decimal"):
            return exp.DataType.build("double")
    elif isinstance(node, exp.Table) and isinstance(node.this, exp.Func):
        texts = list(node.this.find_all(exp.Literal))
        if _FILE_READER.match(node.this.sql(DIALECT)) and (path := next(iter(texts), None)):
            sheet = re.search(r"sheet\s*:?=\s*'(.*?)'", node.this.sql(DIALECT), re.I)
            node.set("this", exp.to_identifier(f"{path.name}.{sheet[1]}" if sheet else path.name))
    return node


def table_nodes(statement: exp.Expr) -> list[exp.Table]:
    """Where it names a table that it does not define itself."""

    def is_defined(table: exp.Table) -> bool:
        node: exp.Expr | None = table
        while node:
            inside, node = node, node.parent
            if isinstance(node, exp.With):  # Only those before it, unless they are recursive.
                own = node.expressions[: None if node.recursive else inside.index]
            else:
                steps = node and node.args.get("with_")
                own = steps.expressions if steps and steps is not inside else []
            if any(step.alias.lower() == table.name.lower() for step in own):
                return not table.db
        return False

    tables = (t for t in statement.find_all(exp.Table) if not isinstance(t.parent, exp.Into))
    return [t for t in tables if not isinstance(t.this, exp.Func) and t.name and not is_defined(t)]


def name_of(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts)
