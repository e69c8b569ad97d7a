"""Two versions of a text, compared by paragraph."""

import re
from collections import Counter
from collections.abc import Iterator

from autoagent.documents.comparing.content import Paragraph, Section
from autoagent.documents.comparing.findings import Comparison, Loss, short
from autoagent.documents.comparing.matching import match

# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+")
_CHARACTERS, _CONTEXT = 2_000, 100


def compare_paragraphs(old: Section, new: Section, found: Comparison) -> set[str]:
    """Returns the kinds of things that have gone out of paragraphs that are still there."""
    sides, emptied = (old.paragraphs, new.paragraphs), set[str]()
    pairs = match(
        (len(sides[0]), len(sides[1])),
        [lambda side, at: any(p := sides[side][at]) and p, lambda side, at: sides[side][at].text],
        lambda side, at: words(sides[side][at].text),
        least_share=0.4,
    )
    added = sorted({*range(len(sides[1]))} - {*pairs.values()}, reverse=True)

    def show_added(before: float) -> None:
        while added and added[-1] < before:
            _odd("+", "added", new.paragraphs[added.pop()], found)

    for i, was in enumerate(old.paragraphs):
        if i not in pairs:
            _odd("-", "removed", was, found)
            continue
        show_added(pairs[i])
        if was == (now := new.paragraphs[pairs[i]]):
            continue
        _show_change(was, now, found)
        # A paragraph with nothing of the old one may have been put in its place.
        is_other = was.text.strip() and {*words(was.text)}.isdisjoint(words(now.text))
        emptied |= set() if is_other else {*(Counter(was.things) - Counter(now.things))}
        for kind, text in _lost_formats(was, now):
            example = [f'"{short(text, 40)}"']
            found.losses.add(
                Loss("removed" if is_other else "format", kind, old.name, 1, "paragraph", example)
            )
    show_added(float("inf"))
    times = Counter(paragraph.text for paragraph in old.paragraphs)
    places = [j for i, j in pairs.items() if (text := sides[0][i].text) and times[text] == 1]
    if places != sorted(places):
        found.show(" The paragraphs are in another order.")
        found.count("text", "reordered")
    return emptied


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _odd(sign: str, fate: str, paragraph: Paragraph, found: Comparison) -> None:
    if paragraph.text.strip():
        found.show(sign + short(paragraph.text, _CHARACTERS))
        found.count("paragraph", fate, f'"{short(paragraph.text, 80)}"' if sign == "-" else "")


def _show_change(was: Paragraph, now: Paragraph, found: Comparison) -> None:
    if was.text.strip() and now.text.strip():
        if was.text != now.text:
            found.show(*_around_change(was.text, now.text))
            found.count("paragraph", "changed")
    else:
        _odd("-", "removed", was, found)
        _odd("+", "added", now, found)
        return
    if was.text == now.text:
        old, new = ({*each.formats} for each in (was, now))
    else:  # Its words differ anyway, so only the formats themselves can be told apart.
        old, new = ({(kind, how, "") for kind, how, _ in each.formats} for each in (was, now))
    if old != new and was.text == now.text:
        found.show(f" {short(was.text, _CONTEXT)}")
        found.count("paragraph", "reformatted")
    for sign, formats in (("-", old - new), ("+", new - old)):
        for kind, how, text in sorted(formats):
            setting = kind if how == "on" else f"{kind} {short(how, 40)}"
            found.show(f'{sign}[{setting}: "{short(text, 60)}"]' if text else f"{sign}[{setting}]")


def _around_change(was: str, now: str) -> tuple[str, str]:
    """Of a very long paragraph, the start that both versions share is left out."""
    if max(len(was), len(now)) > _CHARACTERS:
        same = next((n for n, (a, b) in enumerate(zip(was, now, strict=False)) if a != b), None)
        same = min(len(was), len(now)) if same is None else same
        if (start := same - _CONTEXT) > 0:
            start = was.rfind(" ", max(start - _CONTEXT, 0), start) + 1 or start
            was, now = f"…{was[start:]}", f"…{now[start:]}"
    return f"-{short(was, _CHARACTERS)}", f"+{short(now, _CHARACTERS)}"


def _lost_formats(was: Paragraph, now: Paragraph) -> Iterator[tuple[str, str]]:
    """A format is not lost if its words were just deleted."""
    before, after = Counter(words(was.text)), Counter(words(now.text))
    for kind in dict.fromkeys(kind for kind, _, _ in was.formats):
        had, has = ([text for k, _, text in p.formats if k == kind] for p in (was, now))
        gone = Counter(words(" ".join(had))) - Counter(words(" ".join(has)))
        is_bare = bool(gone - (before - after)) and not {*gone}.isdisjoint(after)
        was_retyped = not has and (after - before or any(text in now.text for text in had))
        if now.text.strip() and (is_bare or was_retyped):
            yield kind, next((text for text in had if text not in has), had[0])
