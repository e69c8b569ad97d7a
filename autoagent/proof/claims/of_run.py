"""A run's claims, the sources that it cites, and the doubts that follow."""

import re
import time
from collections.abc import Iterator, Sequence

from autoagent.core.prompts import render
from autoagent.core.records import Claim
from autoagent.core.text import listed, one_line
from autoagent.proof.claims.citations import key_of, unread_addresses
from autoagent.proof.claims.deliverables import MAX_CHARACTERS, Written, typed_in, written_files
from autoagent.proof.claims.job import Job
from autoagent.proof.claims.passages import Passage, json_passages, markdown_passages, names_sources
from autoagent.proof.claims.reading import Reading
from autoagent.proof.claims.texts import Text
from autoagent.proof.claims.tracer import MAX_CLAIMS, Deliverable, Tracer
from autoagent.proof.claims.typed import values_of
from autoagent.proof.evidence import Evidence
from autoagent.proof.time_limit import time_for_files

MAX_SECONDS = 30
_NAMED = 10
_LIMIT = re.compile(r"^(?!\s*assert).*?[\w\])]\s*([<>]=?\s*\d[\d.]*)", re.M)
"""A limit that code applied, which the answer may well name."""


class _TooSlowError(Exception):
    pass


def trace_run(
    evidence: Evidence, answer: str
) -> tuple[tuple[Claim, ...], tuple[str, ...], tuple[str, ...]]:
    reading = Reading(evidence)
    job = Job(evidence, reading)
    said = json_passages(answer) or markdown_passages(answer[:MAX_CHARACTERS])
    with time_for_files(evidence.run):
        files, unread = written_files(evidence, reading)
        passages = [*said, *(passage for file in files for passage in file.now.passages)]
        old = [passage for file in files for passage in file.before.passages]
        # A project's manual links to tools that nobody needs to open.
        citing = [p for p in passages if job.read_web or not job.is_coding or names_sources(p)]
        addresses = unread_addresses(evidence, reading, citing, old)
    doubts = [render("claims.unread", names=listed(addresses, _NAMED))] if addresses else []
    claims: list[Claim] = []
    if job.has_sources:
        by_code = {c.path for call in evidence.calls if call.computes for c in call.result.changes}
        try:
            claims = _claims(evidence, reading, job, said, files, by_code)
            # Many files, or a huge one, are computed when code makes them.
            unread = [path for path in unread if path not in by_code]
        except _TooSlowError:
            unread = ["the answer", *(file.path for file in files)]
        doubts += _doubts(claims, reading.saw_pictures)
        if unread or len(claims) >= MAX_CLAIMS:
            doubts.append(
                render("claims.past_limit", names=listed(unread, _NAMED), most=MAX_CLAIMS)
            )
    keys = {key_of(link.address) for passage in passages for link in passage.links}
    sources = evidence.run.state.sources.items()
    cited = dict.fromkeys(source.url for address, source in sources if key_of(address) in keys)
    return tuple(claims), tuple(cited), tuple(doubts)


def _claims(
    evidence: Evidence,
    reading: Reading,
    job: Job,
    said: list[Passage],
    files: Sequence[Written],
    by_code: set[str],
) -> list[Claim]:
    texts: list[Text] = []
    read_at: dict[str, list[Text]] = {}
    for text, places in reading.texts():
        texts.append(text)
        for key in {*map(key_of, places)}:
            read_at.setdefault(key, []).append(text)
    # What code prints has the scale that its input's header gives.
    headers = "\n".join(
        text.content[:200] for text in texts[:50] if text.kind != "output" or text.code
    )
    for text in [text for text in texts if text.code]:
        limits = " ".join(_LIMIT.findall(text.code))
        texts += [Text(text.name, limits, "output", text.step)] if limits else []
        text.code = f"{text.code[:5_000]}\n{headers}"
    deliverables = []
    for file in files:
        is_typed = typed_in(file, reading.typed, file.path in by_code)
        deliverables.append(Deliverable(file.path, file.now.passages, is_typed))
        texts += _texts_in(file, evidence, reading, file.path in by_code)
    written = {file.path for file in files}
    for path, change in list(evidence.changes.items())[:200]:
        # The answer may tell of a value in the code or the settings that the run edited.
        if (change.before or job.is_coding) and path not in written:
            texts += [Text(path, evidence.text(state)) for state in (change.before, change.after)]
    end = time.monotonic() + MAX_SECONDS

    def checkpoint() -> None:
        if time.monotonic() > end:
            raise _TooSlowError

    tracer = Tracer(texts, lambda address: read_at.get(key_of(address)), checkpoint)
    claims = tracer.trace([*deliverables, Deliverable(None, said)])
    return [claim for claim in claims if claim.status != "untraced" or not _is_own(claim, job)]


def _is_own(claim: Claim, job: Job) -> bool:
    """It is what the goals had the model choose, invent or put into other words."""
    if claim.miscited:
        return False
    if job.invents and not job.read_web:
        return True
    if claim.kind == "quotation":
        return job.translates and not claim.excerpt
    digits = "".join(filter(str.isdigit, claim.text)).strip("0")
    return job.is_coding and not job.read_web and len(digits) < 3


def _texts_in(file: Written, evidence: Evidence, reading: Reading, by_code: bool) -> Iterator[Text]:
    """What a deliverable held before, and what was computed in it."""
    if file.before.passages:
        yield Text(file.path, file.before.text, is_table=bool(file.before.passages[0].row))
    writes = (c for c in evidence.calls if any(x.path == file.path for x in c.result.changes))
    last = max(writes, key=lambda call: call.position)
    step = last.result.step
    # The subtasks of a step have later steps than it has.
    until = max(call.result.step for call in evidence.calls if call.position <= last.position)
    if file.now.formulas:
        yield Text(file.path, file.now.formulas, "output", step)
    if by_code:

        def is_echo(text: str) -> bool:
            values = [v for value in values_of(text) for v in (value, value / 100)]
            return not values or any(reading.typed.has(value, until) for value in values)

        yield Text(file.path, file.now.text, "output", step, is_echo=is_echo)


def _doubts(claims: Sequence[Claim], saw_pictures: bool) -> Iterator[str]:
    """One for each, so that each can be mended; a figure that is repeated is named once."""
    untraced: dict[tuple[str, str | None], list[Claim]] = {}
    for claim in (claim for claim in claims if claim.status == "untraced"):
        untraced.setdefault((claim.text, claim.source), []).append(claim)
    for same in list(untraced.values())[:_NAMED]:
        claim = same[0]
        start, end = claim.mark or (0, 0)
        places = dict.fromkeys(f"{c.file or 'the answer'} {c.cell}".strip() for c in same)
        yield render(
            f"claims.{claim.kind}",
            text=one_line(claim.text, 160),
            place=listed(list(places), 3),
            nearest=claim.excerpt[start:end],
            source=claim.source,
            excerpt=one_line(claim.excerpt[max(start - 60, 0) : end + 60], 200),
            is_elsewhere=claim.miscited,
            saw_pictures=saw_pictures,
        )
    if rest := [same[0] for same in list(untraced.values())[_NAMED:]]:
        names = [one_line(claim.text, 40) for claim in rest]
        yield render("claims.more", count=len(rest), names=listed(names, 3 * _NAMED))
