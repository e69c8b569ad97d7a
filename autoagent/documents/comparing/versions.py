"""Two versions of a file, compared sheet by sheet or slide by slide."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress

from autoagent.core.text import count_of, listed, one_line
from autoagent.documents.comparing.cells import compare_cells
from autoagent.documents.comparing.content import Content, Section
from autoagent.documents.comparing.findings import NO_DIFFERENCE, Comparison, Loss, short
from autoagent.documents.comparing.matching import match
from autoagent.documents.comparing.moves import stale_references
from autoagent.documents.comparing.paragraphs import compare_paragraphs, words
from autoagent.documents.comparing.read_csv import csv_content
from autoagent.documents.comparing.read_sheets import sheets_content
from autoagent.documents.comparing.values import loose
from autoagent.documents.delimited import is_delimited
from autoagent.documents.formats import Kind, kind_of
from autoagent.documents.limits import ENCRYPTED, SoundFileError, UnreadableError

# These belong to cells, and go when their rows or columns do.
_OF_CELLS = {"link", "comment", "comment thread", "merged range", "row height", "hidden row"}
_OF_CELLS |= {"column width", "hidden column", "comment format"}
# A library writes these out by itself, so it is no news that they have come.
_ALWAYS_WRITTEN = ("row height", "column width", "default font")
_SAMPLED = 200


def read(path: str, data: bytes, earlier: Content | None = None) -> Content:
    if is_delimited(path):
        return csv_content(data, earlier)
    if (kind := kind_of(data, path)) is Kind.OLD_EXCEL:
        from autoagent.documents.old_excel import old_excel_sheets

        return sheets_content(old_excel_sheets(data))
    if kind is Kind.OPENDOCUMENT:
        from autoagent.documents.opendocument import opendocument_sheets

        return sheets_content(opendocument_sheets(data))
    was_workbook = earlier and earlier.sections and not earlier.form
    if kind is None and path.lower().endswith(".xls") and not was_workbook:
        # Many programs export a web page or a text under this name.
        if data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
            raise SoundFileError("is a web page or XML")
        return csv_content(data, earlier)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise SoundFileError(f"is in an old format, or {ENCRYPTED}")
    from autoagent.documents.comparing.read_text import slides_content, word_content
    from autoagent.documents.comparing.read_workbook import workbook_content
    from autoagent.documents.markup import name_of
    from autoagent.documents.package import Package

    main = Package(data).main
    readers = {"workbook": workbook_content, "document": word_content}
    content = (readers | {"presentation": slides_content})[name_of(main.root)](main)
    content.members = main.package.checksums
    for name in content.members:
        with suppress(SyntaxError):  # A list of links that nothing uses may be broken.
            links = main.package.xml(name) if name.endswith(".rels") else ()
            outer = (link for link in links if link.get("TargetMode") == "External")
            content.settings |= {("link", f"to {link.get('Target')}") for link in outer}
    return content


def compare_versions(path: str, before: bytes | None, after: bytes | None) -> Comparison:
    old = Content() if before is None else read(path, before)
    try:
        new = Content() if after is None else read(path, after, old)
    except (UnreadableError, MemoryError):
        raise
    except Exception as error:  # On a damaged file, the parsers raise errors of every kind.
        if before is None:
            raise
        cause = one_line(str(error) or type(error).__name__, 120)
        found = Comparison([f"-Everything: it can no longer be opened ({cause})."])
        found.losses.add(Loss("file", f"everything, as it no longer opens ({cause})"))
        found.remarks.append("no longer opens")
        return found
    return compare_contents(old, new)


def compare_contents(old: Content, new: Content) -> Comparison:
    found, parts = Comparison(), Comparison()
    parts.under("parts")
    moves = []
    for was, now in _sections(old.sections, new.sections, found):
        found.under(now.name or was.name or ("rows" if was.rows or now.rows else "text"))
        if was.noun != now.noun:
            _odd_section(was, now, found, parts)
            continue
        if was.name != now.name and was.noun == "sheet":
            parts.show(f'-the sheet name "{was.name}"', f'+the sheet name "{now.name}"')
            found.count("sheet", "renamed")
            found.losses.add(Loss("section", f'the sheet name "{was.name}"', names=[now.name]))
        removed = found.counts["row", "removed"] + found.counts["column", "removed"]
        moves.append(compare_cells(was, now, found))
        lost_cells = found.counts["row", "removed"] + found.counts["column", "removed"] > removed
        emptied = compare_paragraphs(was, now, found)
        for sign, odd in (("-", was.parts - now.parts), ("+", now.parts - was.parts)):
            for kind, count in odd.items():
                if sign == "+" and kind.startswith(_ALWAYS_WRITTEN):
                    continue
                is_loose = was.noun != "sheet" and was.key and kind not in emptied
                loss = Loss("removed" if is_loose else "part", kind, was.name, count)
                parts.show(f"{sign}{loss}")
                found.counts[kind, "removed" if sign == "-" else "added"] += count
                if sign == "-" and not (lost_cells and kind in _OF_CELLS):
                    found.losses.add(loss)
        if was.is_cut or now.is_cut:
            rows = count_of(min(len(was.rows), len(now.rows)), "row")
            found.remarks.append(f"only the first {rows} of {was.name or 'it'} compared")
            parts.show(f" {found.remarks[-1].capitalize()}.")
    had, has = ({s.name.casefold() for s in side.sections} for side in (old, new))
    for loss in stale_references(moves, had - has):
        found.losses.add(loss)
    _changed_settings(old, new, found, parts)
    if old.embedded - new.embedded and new.embedded - old.embedded:
        parts.show(" A picture or an embedded file has other content.")
    for name in sorted(old.form.keys() & new.form.keys()):
        if old.form[name] != new.form[name]:
            parts.show(f"-{name}: {old.form[name]}", f"+{name}: {new.form[name]}")
            found.remarks.append(f"{name} now {new.form[name]} (was {old.form[name]})")
    # Parts come first, as a long diff is cut at its end.
    found.lines = [*parts.lines, *found.lines] or [NO_DIFFERENCE]
    other = [name for name, crc in new.members.items() if old.members.get(name, crc) != crc]
    if other and found.lines == [NO_DIFFERENCE]:
        found.lines.append(f" These parts are written differently: {short(listed(other, 20), 600)}")
    if left_out := found.left_out + parts.left_out:
        found.lines.append(f" [{count_of(left_out, 'more line')} left out.]")
    return found


def _changed_settings(old: Content, new: Content, found: Comparison, parts: Comparison) -> None:
    """Those that only came or went are counted among the parts."""
    gone, come = sorted(old.settings - new.settings), sorted(new.settings - old.settings)
    for kind in sorted({kind for kind, _ in gone} & {kind for kind, _ in come}):
        sides = [[text for own, text in side if own == kind] for side in (gone, come)]
        for sign, texts in zip("-+", sides, strict=True):
            for text in texts:
                parts.show(f"{sign}the {kind} {short(text, 300)}")
        found.counts[kind, "changed"] += min(map(len, sides))


def _odd_section(was: Section, now: Section, found: Comparison, parts: Comparison) -> None:
    """One of the two is only an empty stand-in. What the other holds is shown, and not counted."""
    section, sign, fate = (was, "-", "removed") if was.noun else (now, "+", "added")
    name = f'the sheet "{section.name}"' if section.noun == "sheet" else section.name
    held = [count_of(count, kind) for kind, count in (+section.parts).items()]
    parts.show(f"{sign}{name}" + (f", with {', '.join(held)}" if held else ""))
    inner = Comparison(found.lines, left_out=found.left_out)
    inner.under(section.name)
    compare_cells(was, now, inner)
    compare_paragraphs(was, now, inner)
    found.left_out = inner.left_out
    found.count(section.noun, fate, name if was.noun else "")
    if was.noun:
        found.losses.add(Loss("section", name, names=[section.name]))


def _sections(
    old: list[Section], new: list[Section], found: Comparison
) -> Iterator[tuple[Section, Section]]:
    """Each with its other version, or with an empty one."""
    sides = [[section for section in side if section.noun] for side in (old, new)]

    def tokens(side: int, at: int) -> Sequence[Hashable]:
        section = sides[side][at]
        cells = [loose(text) for row in section.rows[:_SAMPLED] for text in row if text]
        return [*cells, *(word for p in section.paragraphs[:_SAMPLED] for word in words(p.text))]

    def key(side: int, at: int) -> Hashable:
        """A deck that is built anew gives the same ids to other slides, so their text counts."""
        section = sides[side][at]
        return (
            section.name if section.noun == "sheet" else tuple(p.text for p in section.paragraphs)
        )

    pairs = match(
        (len(sides[0]), len(sides[1])),
        [lambda side, at: (sides[side][at].key, key(side, at)), key],
        tokens,
        may_replace=lambda i, j: (
            sides[0][i].key == sides[1][j].key or not {*tokens(0, i)}.isdisjoint(tokens(1, j))
        ),
    )
    if list(pairs.values()) != sorted(pairs.values()):
        found.remarks.append(f"{sides[0][0].noun}s in another order")
        found.show(f" The {sides[0][0].noun}s are in another order.")
    for i, section in enumerate(sides[0]):
        yield section, sides[1][pairs[i]] if i in pairs else Section()
    taken = {*pairs.values()}
    yield from ((Section(), section) for j, section in enumerate(sides[1]) if j not in taken)
    was, now = ({s.key: s for s in side if not s.noun} for side in (old, new))
    yield from ((was.get(name, Section()), now.get(name, Section())) for name in was | now)
