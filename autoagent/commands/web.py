"""Search, browse, download and clone. What is slow to load is imported when first used."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from autoagent.core.address_keys import keys_of_page
from autoagent.core.call import Call
from autoagent.core.commands import Effect, Outbound, Output, command
from autoagent.core.errors import CommandError
from autoagent.core.home import Home
from autoagent.core.records import Version
from autoagent.core.text import one_line
from autoagent.web.addresses import AddressRule
from autoagent.web.browser import UNSANDBOXED
from autoagent.web.deadline import Deadline
from autoagent.web.search import Searcher
from autoagent.window.tokens import estimate
from autoagent.workspace.disk import draft_name, parent_of
from autoagent.workspace.paths import Workspace

BROWSE_SECONDS = 60
TRANSFER_SECONDS = 600
MAX_DOWNLOAD_MEGABYTES = 500
_MOST_PAGES_IN_CLONE = 500
_PROSE = (".md", ".rst", ".txt", ".adoc", ".html", ".toml", "readme")


def sources_of(*urls: str) -> tuple[str, ...]:
    """Addresses as a run's sources list them: each once, and without any login in them."""
    from autoagent.web.fetch import parse_url

    return tuple(dict.fromkeys(str(parse_url(url).copy_with(userinfo=b"")) for url in urls))


def _request(arguments: Mapping[str, Any]) -> Outbound:
    return Outbound(arguments.get("url") or arguments.get("repository_url", ""))


def nested_in(url: str) -> str:
    """What a request carries that the answer could repeat as an address of another site."""
    return re.sub(r"^(\w+://)?[^/?#]*", "", url.strip())


def head_of(title: str, url: str, date: str) -> str:
    return f"{one_line(title, 200)}\nURL: {url}\n{_dated(date)}".lstrip()


def _dated(date: str | None) -> str:
    return f"Dated: {date}\n" if date else ""


def digests_of(*files: Path) -> tuple[str, ...]:
    digests = []
    for path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return tuple(digests)


@command(effect=Effect.WEB, aliases=("web_search",), reentrant=True)
def google(call: Call, searcher: Searcher, input: str) -> Output:
    """Search the web.

    In code, it returns a list of dicts with the keys title, url, snippet and, if known, date.
    """
    hits = searcher.search(input, call.checkpoint)
    listed = "\n\n".join(
        f"{number}. {hit['title']}\n{hit['url']}\n{_dated(hit.get('date'))}{hit['snippet']}".strip()
        for number, hit in enumerate(hits, 1)
    )
    return Output(
        listed or "The search found nothing. Try fewer or other words.",
        value=hits,
        given=keys_of_page(listed, sent=[input]),
    )


@command(effect=Effect.WEB, reentrant=True, sends=_request)
def browse_website(
    call: Call, rule: AddressRule, url: str, question: str = "", render: bool = False
) -> Output:
    """Read a web page or PDF; if long, the parts on the question.

    `render` runs the page's scripts first.
    In code, it returns the whole text, as Markdown if the page is HTML.
    """
    from autoagent.web.pages import read_page
    from autoagent.web.passages import select

    deadline = Deadline("Reading the page", BROWSE_SECONDS, call.checkpoint)
    page = read_page(url, rule, deadline, render=render)
    given = deadline.wait_for(lambda: keys_of_page(page.text, page.url, [nested_in(url)]))
    read = Output(
        "", sources=sources_of(url, page.url), title=page.title, date=page.date, given=given
    )
    if page.unsandboxed:
        call.tell_user(UNSANDBOXED)
    note = f"[{page.note}]\n" if page.note else ""
    head = head_of(page.title, page.url, page.date) + note
    whole = f"{head}\n{page.text.strip() or '[The page has no text.]'}"
    # The margin is for the note on what was left out, and for the gate's own.
    room = max(call.result_tokens - estimate(head) - 100, 50)
    if call.from_code or (len(page.text) <= room * 8 and estimate(page.text) <= room):
        return replace(read, text=whole, value=note + page.text)
    passages, matched = deadline.wait_for(lambda: select(page.text, question, room, estimate))
    if matched:
        shown = "These parts match the question best."
    elif question.strip():
        shown = "No word of the question is in it, so this is its start."
    else:
        shown = "This is its start; give a question to see the parts that match."
    text = f"{head}[The page is long. {shown}]\n\n{passages}"
    return replace(read, text=text, whole=whole)


@command(effect=Effect.WEB, writes=True, rare=True, sends=_request)
def download_file(
    call: Call, rule: AddressRule, workspace: Workspace, home: Home, url: str, file: str
) -> Output:
    """Save a URL's content as a file."""
    from autoagent.web.fetch import fetch
    from autoagent.web.metadata import metadata_of_file

    _refuse_unseen(call, workspace, file)
    try:
        # Kept outside the workspace until it is whole, so that not even a crash leaves a part.
        with tempfile.TemporaryFile(dir=home.folder("scratch")) as draft:
            source = fetch(
                url,
                rule,
                Deadline("The download", TRANSFER_SECONDS, call.checkpoint),
                draft.write,
                max_megabytes=MAX_DOWNLOAD_MEGABYTES,
                # Some servers call a .gz file "encoded", though it is meant to stay packed.
                keep_gzip=file.lower().endswith((".gz", ".tgz")),
            )
            size = draft.tell()
            draft.seek(0)
            digest = hashlib.file_digest(draft, "sha256").hexdigest()
            title, date = metadata_of_file(draft, file)
            draft.seek(0)
            name = _refuse_unseen(call, workspace, file)
            with workspace.writing(file) as saved:
                shutil.copyfileobj(draft, saved)
    except OSError as error:
        raise CommandError(f'Cannot save "{file}": {error.strerror or error}.') from error
    call.mark_seen(name, Version())
    kind = one_line(source.media_type, 80) or "no stated type"
    return Output(
        f"Saved {name} ({size:,} bytes, {kind}).\n{_dated(date)}".strip(),
        sources=sources_of(url, source.url),
        title=title,
        date=date,
        fetched=() if "://" in unquote(nested_in(url)) else (digest,),
    )


def _refuse_unseen(call: Call, workspace: Workspace, file: str) -> str:
    """The file's name in the workspace, if a download may take it."""
    target = workspace.resolve_for_writing(file)
    name = workspace.relative(target)
    if os.path.isdir(target) or file.endswith("/"):
        raise CommandError(f'"{file}" is a folder. Name the file to save.')
    if os.path.lexists(target) and not call.last_seen(name):
        raise CommandError(
            f'"{file}" already exists, and you have not read it. Choose another name, '
            "or delete it first if it is meant to be replaced."
        )
    return name


def _git_missing() -> str | None:
    return None if shutil.which("git") else "git is not installed"


@command(effect=Effect.WEB, writes=True, unavailable=_git_missing, rare=True, sends=_request)
def clone_repository(
    call: Call,
    rule: AddressRule,
    workspace: Workspace,
    home: Home,
    repository_url: str,
    clone_path: str,
) -> Output:
    """Clone a public git repository's latest commit into a new folder."""
    from autoagent.web.clone import cloned

    target = workspace.resolve_for_writing(clone_path)
    deadline = Deadline("The clone", TRANSFER_SECONDS, call.checkpoint)
    try:
        if target == workspace.root or (target.exists() and not _is_empty_folder(target)):
            raise CommandError(f'"{clone_path}" already exists. Name a new folder for the clone.')
        with cloned(repository_url, rule, deadline, home.folder("scratch")) as folder:
            top = sorted(workspace.relative(p.name) for p in folder.iterdir() if p.name != ".git")
            prose = (p for p in folder.rglob("*") if p.name.lower().endswith(_PROSE))
            regular = (p for p in prose if p.is_file() and not p.is_symlink())
            fetched = digests_of(*islice(regular, _MOST_PAGES_IN_CLONE))
            workspace.own_paths.note_command(target)
            _move_in(folder, workspace.root, target, deadline)
    except OSError as error:
        raise CommandError(f'Cannot clone into "{clone_path}": {error.strerror}.') from error
    listing = one_line(", ".join(top), 600) or "nothing"
    skipped = " Its submodules were not fetched." if ".gitmodules" in top else ""
    text = f"Cloned into {workspace.relative(target)}.{skipped} It holds: {listing}"
    return Output(text, sources=sources_of(repository_url), fetched=fetched)


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _move_in(source: Path, root: Path, target: Path, deadline: Deadline) -> None:
    """Make a folder appear whole. A rename replaces nothing but an empty folder."""
    with parent_of(root, target, make=True) as parent:
        try:
            os.rename(source, target.name, dst_dir_fd=parent)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            draft = target.with_name(draft_name())
            try:
                _copy_in(source, root, draft, deadline)
                os.rename(draft.name, target.name, src_dir_fd=parent, dst_dir_fd=parent)
            finally:
                shutil.rmtree(draft.name, ignore_errors=True, dir_fd=parent)


def _copy_in(source: Path, root: Path, target: Path, deadline: Deadline) -> None:
    """Unlike `copytree`, this follows no link that the agent's code slips in meanwhile."""
    deadline.check()
    with parent_of(root, target) as parent:
        if source.is_symlink():
            os.symlink(os.readlink(source), target.name, dir_fd=parent)
        elif source.is_dir():
            os.mkdir(target.name, dir_fd=parent)
            for child in source.iterdir():
                _copy_in(child, root, target / child.name, deadline)
        else:
            flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, source.stat().st_mode & 0o777
            descriptor = os.open(target.name, flags, mode, dir_fd=parent)
            with open(descriptor, "wb") as copy, source.open("rb") as original:
                shutil.copyfileobj(original, copy)
