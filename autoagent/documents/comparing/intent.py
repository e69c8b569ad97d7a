"""Whether a step's code plainly asks for what was lost.

The word for a thing is not enough, as code also names what it means to keep. It must be removed,
switched off or converted. A wrong "no" costs one step, and a wrong "yes" costs a part of a file.
"""

import re
from collections.abc import Iterable

from autoagent.documents.comparing.findings import EMPTIED, GOES_WITH, Loss
from autoagent.documents.comparing.values import SIGN, ZEROS

_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|(?:^|(?<=\s))#.*""", re.M)
_SHOWS = re.compile(r"^\s*(?:print\(|assert\b).*", re.M)
_EMPTY = r"""(?:None|False|0|\[\]|\{\}|""|''|\w+\(\))(?=\s*(?:$|[;,)]))"""
_DELETES = r"\b(?:remove\w*|del|delete\w*|drop_rel|pop|discard|unmerge\w*|strip_\w+|disable)\b"
_REMOVES = re.compile(
    rf"{_DELETES}|\.clear\w*\(|[\w\]]\.\w+\s*=\s*(?:{_EMPTY}|\[.*\bif\b)|zip -d", re.M
)
_TAKES_OUT = re.compile(rf"""{_DELETES}|\.clear\w*\(|\.text\s*=\s*(?:""|'')""")
_EMPTIES = re.compile(
    r"""truncate|/dev/null\s*>?\s*\S+sv"""
    r"""|(?:^|[;&]\s*)(?::|true|echo(?: -n)?|printf)?\s*(?:""|'')?\s*>"""
    r"""|write\w*\(b?(?:""|'')\)|["']w["']\)(?:\.close\(\)|:\s*pass)""",
    re.M,
)
_STARTS_ANEW = re.compile(r"\bto_excel\b|\b(?:Workbook|Presentation|Document)\(\)")
_GUESSES_TYPES = re.compile(r"\b(?:to_csv|to_excel|write[._]csv|duckdb|soffice|libreoffice)\b")
_SAVES = re.compile(
    r"""\b(?:save\w*|to_csv|to_excel|write(?!_to_file)\w*|DictWriter|mv|cp|tee|zip|soffice)\b"""
    r"""|\s-i\b|>\s*["']?[^\s>]*(?:\$|\.(?:\wsv|xl|ods|do|pp))"""
    r"|\b(?:shutil|os)\.(?:move|copy|replace|rename)"
    r"""|\bopen\(.*["'][wa]b?\+?["']"""
)
_CONVERTS = re.compile(
    r"\b(?:int|float|round|to_numeric|lstrip|removeprefix|number_format|format|sed|awk)\b"
    r"""|\bastype\((?!["']?str)|:\.\d[fg]\b|\.(?:title|capitalize)\("""
    r"""|\b(?:replace|sub|strip)\(.{0,12}(?:\+|["'^]0|N/?A|null|None)|\breplace\(["'],["']"""
)
_CASTS = re.compile(r"\b(?:int|float|round)\b")
_SOME_ROWS = re.compile(r"\.i?(?:loc|at)\[(?!:)")
_PART_WORDS = {
    "chart": r"chart",
    "picture": r"image|picture|drawing|inline_shape|blip|media",
    "shape": r"shape|drawing|txbx|text_?box",
    "validation rule": r"validation",
    "conditional format": r"conditional_format",
    "link": r"link",
    "comment": r"comment",
    "merged range": r"merge",
    "filter": r"filter",
    "frozen pane": r"freeze|pane",
    "page break": r"break|w:br",
    "tab colour": r"tabColor",
    "sheet protection": r"protection",
    "workbook protection": r"security|protection",
    "page header or footer": r"header|footer",
    "named range": r"defined_names|named_range|print_(?:area|title)",
    "table": r"table|tbl",
    "pivot table": r"pivot",
    "macro project": r"vba|macro",
    "linked workbook": r"external_?link",
    "tracked change": r"w:(?:ins|del)\b|\}(?:ins|del)\b",
    "content control": r"sdt",
    "field": r"fld|field",
    "custom XML part": r"customXml",
    "custom document field": r"custom_doc_props|custom\.xml",
    "slide layout": r"layout",
}
_SETTINGS = {
    "hidden row": r"\.hidden\s*=[^=]",
    "hidden column": r"\.hidden\s*=[^=]",
    "hidden sheet setting": r"sheet_state\s*=[^=]",
    "row height": r"\.height\s*=\s*None",
    "column width": r"del \w+\.column_dimensions|column_dimensions\.(?:clear|pop)",
    "landscape setting": r"orientation\s*=[^=]",
    "macro project": r"keep_vba\s*=\s*False",
    "linked workbook": r"keep_links\s*=\s*False",
}
_LOOK_WORDS = {"fill": "fill", "border": "border", "number format": "number_format"}
_LOOK_WORDS |= {"alignment": "alignment", "wrapping": "alignment", "mixed formatting": "_"}
_FORMAT_WORDS = {
    "italics": "italic",
    "strikethrough": "strike",
    "colour": "color|rgb",
    "highlighting": "highlight_color",
    "font": "name",
    "font size": "size",
    "raised or lowered text": "superscript|subscript",
    "capitals": "all_caps|small_caps",
    "hiding": "hidden",
    "list setting": "level",
}


def bare(code: str) -> str:
    """Without its comments and the lines that only print or check."""
    return _SHOWS.sub("", _COMMENT.sub(lambda found: found[1] or "", code))


def saves_files(code: str) -> bool:
    """By its own means, not through our commands."""
    return bool(_SAVES.search(bare(code)))


def names_file(code: str, path: str) -> bool:
    """Whether the file's own name is in the code, and not just as the end of another."""
    name = path.rpartition("/")[2]
    return name in code and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?!\w)", code, re.ASCII))


def only_reads(code: str, name: str) -> bool:
    """It names the file, and each time only to read it."""
    reader = r"\b(?:(?:read_\w+|load_workbook|Document|Presentation|open)\(\s*|(?:cat|head|wc) +)"
    mode = r"""(?!["']?\s*,\s*(?:mode\s*=\s*)?["'](?:[wa]|rb?\+))"""
    rest = re.sub(
        rf"""{reader}["']?(?:[\w./-]*/)?{re.escape(name)}{mode}""", "", code := bare(code)
    )
    return names_file(code, name) and not names_file(rest, name)


def unasked(losses: Iterable[Loss], code: str, *, has_failed: bool = False) -> list[Loss]:
    """Rows may go for many reasons. The last ones are lost if the code failed while it wrote."""
    code, losses = bare(code), [loss for loss in losses if has_failed or loss.way != "end"]
    is_guessed = bool(_GUESSES_TYPES.search(code))
    if _STARTS_ANEW.search(code):  # Such a file is made from another's data, and is no copy of it.
        losses = [loss for loss in losses if loss.way == "value" or not loss.source]
    is_one_column = len({loss.place for loss in losses if loss.way == "value"}) == 1
    return [
        loss
        for loss in losses
        if not (
            _converts(loss, code, is_aimed=is_one_column and not (is_guessed or loss.source))
            if loss.way == "value"
            else _asks(loss, code)
        )
    ]


def _asks(loss: Loss, code: str) -> bool:
    def has(pattern: str, flags: int = 0) -> bool:
        return bool(re.search(pattern, code, re.M | flags))

    starts_anew = bool(_STARTS_ANEW.search(code))
    match loss.way:
        case "file":
            return loss.kind == EMPTIED and bool(_EMPTIES.search(code))
        case "section" if loss.kind.startswith("the sheet name"):
            return has(r"\.title\s*=[^=]") or _spells(code, loss.names)
        case "section":
            is_named = _spells(code, loss.names) and has(rf"{_DELETES}|!=|\bnot in\b")
            return is_named or (has(_DELETES) and not starts_anew)
        case "formula":
            is_sought = has(r"""startswith\(["']=|data_type\s*==\s*["']f""")
            return is_sought or _spells(code, loss.names)
        case "look":
            return has(rf"\.(?:{_LOOK_WORDS.get(loss.kind, 'font')}|_?style)\s*=[^=]")
        case "removed" if _TAKES_OUT.search(code) and not starts_anew:
            return True
        case "format" | "removed" if loss.unit:
            if "style" in loss.kind or loss.kind == "list setting":
                return has(r"\.(?:style|level)\s*=[^=]") or (has(r"[rp]Pr|numPr") and has(_DELETES))
            word = _FORMAT_WORDS.get(loss.kind, loss.kind)
            is_black = loss.kind == "colour" and has(r"\.rgb\s*=[^=]")
            return (
                is_black
                or has(rf"\.(?:{word})\s*=\s*{_EMPTY}")
                or (has(r"[rp]Pr") and has(_DELETES))
            )
        case "part" | "removed":
            if loss.kind in _SETTINGS and has(_SETTINGS[loss.kind]):
                return True
            kind = GOES_WITH.get(loss.kind, loss.kind)
            word = _PART_WORDS.get(kind) or re.escape(kind.split()[0])
            return not starts_anew and _removes(word, code)
    return False


def _removes(word: str, code: str) -> bool:
    """The thing is named where something is removed, or in the lines that lead up to that."""
    lines = [line for line in code.splitlines() if line.strip() and "import " not in line]
    return any(
        _REMOVES.search(line) and re.search(word, " ".join(lines[max(at - 4, 0) : at + 1]), re.I)
        for at, line in enumerate(lines)
    )


def _converts(loss: Loss, code: str, *, is_aimed: bool) -> bool:
    """`is_aimed`: one column suffered, and no library that guesses types has had the values."""
    lines = [line for line in code.splitlines() if _CONVERTS.search(line)]
    name = rf"""["'.]{re.escape(loss.column)}(?!\w)"""
    if loss.kind in (ZEROS, SIGN):  # To make numbers of all that looks like one is the very slip.
        lines = [x for x in lines if _CONVERTS.search(_CASTS.sub("", x)) or re.search(name, x)]
    if is_aimed:
        is_blanked = not any(loss.names) and re.search(rf"=\s*{_EMPTY}", code, re.M)
        typed = {*re.findall(r"[\w.+-]+", code)}
        return bool(lines or is_blanked or typed.issuperset(loss.names))
    if loss.kind.startswith("the spelling") and "float_format" in code:
        return True
    # To convert some rows is not to ask for anything in the others.
    whole = (line for line in lines if not _SOME_ROWS.search(line))
    return bool(loss.column) and any(re.search(name, line) for line in whole)


def _spells(code: str, texts: Iterable[str]) -> bool:
    return all(f'"{text}"' in code or f"'{text}'" in code for text in texts)
