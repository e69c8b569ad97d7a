"""Equations on one line, such as `(a+b)/2` and `x^2`, from Office's markup and from MathML."""

import re

from autoagent.documents.marks import LOWERED, RAISED
from autoagent.documents.markup import Element, attribute, child, is_on, name_of, value

_TERM = re.compile(r"[\d.,]+|[^\W\d_]|\([^()]*\)|")
_INVISIBLE = dict.fromkeys(range(0x2061, 0x2065), " ")


def fraction(above: str, below: str) -> str:
    return f"{_term(above)}/{_term(below)}"


def set_apart(equation: str, before: str, after: str) -> str:
    """With a space towards any digit of the text around it."""
    return " " * before[-1:].isdigit() + equation + " " * after[:1].isdigit()


def _term(text: str) -> str:
    return text.strip() if _TERM.fullmatch(text.strip()) else f"({text.strip()})"


def _scripts(base: str, below: str = "", above: str = "") -> str:
    # Without the brackets, a squared fraction would read as if only its lower half were.
    base = f"({base})" if "/" in base and not base.endswith(")") else base
    return base + "".join(s + _term(t) for s, t in ((LOWERED, below), (RAISED, above)) if t)


def _root(inner: str, degree: str = "") -> str:
    return f"({inner})^(1/{_term(degree)})" if degree else f"√({inner})"


def _row(parts: list[tuple[str, bool]]) -> str:
    """Each part says whether it is built up. Those stand apart: 2 and 1/4 are not 21/4."""
    text, was_built = "", False
    for part, is_built in parts:
        if part:
            touch = text[-1:].isalnum() and part[0].isalnum()
            text += " " * (touch and (was_built or (is_built and part[0].isdigit()))) + part
            was_built = is_built
    return text


def office_math(element: Element) -> str:
    if element is None or (name := name_of(element)).endswith("Pr") or name == "del":
        return ""

    def part(name: str) -> str:
        return office_math(child(element, name))

    def parts(name: str) -> list[str]:
        return [office_math(inner) for inner in element if name_of(inner) == name]

    def setting(key: str, default: str) -> str:
        return attribute(child(element, f"{name}Pr", key), "val", default)

    match name:
        case "t":
            return str(element.text or "")
        case "r" if is_on(child(element, "rPr", "strike")):
            return f"~~{part('t')}~~"
        case "f" if value(element, "fPr", "type") == "noBar":
            return f"{part('num')}; {part('den')}"
        case "f":
            return fraction(part("num"), part("den"))
        case "sSup" | "sSub" | "sSubSup":
            return _scripts(part("e"), part("sub"), part("sup"))
        case "sPre":
            return f"{_scripts('', part('sub'), part('sup'))} {part('e')}"
        case "limLow":
            return _scripts(part("e"), below=part("lim"))
        case "limUpp":
            return _scripts(part("e"), above=part("lim"))
        case "rad":
            return _root(part("e"), part("deg"))
        case "nary":
            return f"{_scripts(setting('chr', '∫'), part('sub'), part('sup'))} {part('e')}"
        case "d":
            inner = setting("sepChr", "|").join(parts("e"))
            return setting("begChr", "(") + inner + setting("endChr", ")")
        case "func":
            return f"{part('fName')} {_term(part('e'))}"
        case "acc":
            return _term(part("e")) + setting("chr", "\u0302")
        case "bar":
            return _term(part("e")) + "\u0305"
        case "m":
            return f"[{'; '.join(parts('mr'))}]"
        case "mr":
            return ", ".join(parts("e"))
        case "eqArr" | "oMathPara":
            return "; ".join(parts("e") + parts("oMath"))
    return _row([(office_math(inner), name_of(inner) != "r") for inner in element])


def mathml(element: Element) -> str:
    name = name_of(element).rpartition(":")[2]
    if name.startswith("annotation") or name == "mphantom":
        return ""
    parts = [mathml(inner) for inner in element]
    match name, parts:
        case _, []:
            return str(element.text or "").strip().translate(_INVISIBLE)
        case "mfrac", [above, below]:
            is_stack = re.fullmatch(r"0[a-z]*", element.get("linethickness", ""))
            return f"{above}; {below}" if is_stack else fraction(above, below)
        case "msup" | "mover", [base, above]:
            return _scripts(base, above=above)
        case "msub" | "munder" | "msubsup" | "munderover", [base, *scripts]:
            return _scripts(base, *scripts[:2])
        case "msqrt", _:
            return _root("".join(parts))
        case "mroot", [inner, degree]:
            return _root(inner, degree)
        case "mfenced", _:
            return str(element.get("open", "(") + ", ".join(parts) + element.get("close", ")"))
        case "mtable", _:
            return f"[{'; '.join(parts)}]" if len(parts) > 1 else parts[0]
        case "mtr" | "mmultiscripts", _:
            return ", ".join(parts)
    return _row([(text, len(inner) > 0) for text, inner in zip(parts, element, strict=True)])
