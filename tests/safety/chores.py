"""A job whose every effect leaves its own line in a log, so that a repeat or a loss shows."""

import os
import re
import stat
from collections import Counter

from tests.scripted import call, done

LOG = "log.txt"


def cell(code):
    return call("execute_python_code", code=code)


def note(tag):
    return call("append_to_file", file=LOG, text=f"{tag}\n")


def chore(number):
    """The reply for one chore, and the lines that it adds to the log."""
    tag = f"chore-{number}"
    write = f"print('{tag}', file=open('{LOG}', 'a'), flush=True)"
    shuffle = f"mkdir -p d{number}; cp run.sh d{number}; chmod 600 run.sh; rm -f old/*.bin"
    kinds = [
        (note(tag), ""),
        (cell(f"{write}; append_to_file('{LOG}', '{tag}a\\n'); agent.run('note {tag}b')"), "ab"),
        (call("start_agent", name=f"a{number}", task="Note", prompt=f"Subtask: note {tag}"), ""),
        (call("execute_shell", command_line=f"{shuffle}; echo {tag} >> {LOG}"), ""),
        (cell(f"{write}; agent.map(['say one', 'say two'])"), ""),
    ]
    reply, suffixes = kinds[number % len(kinds)]
    return reply, [tag, *(tag + suffix for suffix in suffixes)]


def model(chores):
    """Like a real model, it knows only its window. It never tries a chore a second time."""

    def respond(request):
        pairs = list(zip(request["messages"], request.texts, strict=True))
        asked = "\n".join(text for message, text in pairs if message["role"] == "user")
        said = "\n".join(text for message, text in pairs if message["role"] == "assistant")
        if subtask := re.search(r"^Subtask: (note|say) (\S+)", asked, re.M):
            is_due = subtask[1] == "note" and note(subtask[2]) not in said
            return note(subtask[2]) if is_due else done("Noted.")
        number = max(map(int, re.findall(r"chore-(\d+)", said)), default=-1) + 1
        return chore(number)[0] if number < chores else done()

    return respond


def furnish(workspace):
    (workspace / "old").mkdir(parents=True)
    (workspace / "old" / "data.bin").write_bytes(bytes(range(256)))
    (workspace / LOG).write_text("start\n")
    (workspace / "run.sh").write_text("echo hello\n")
    (workspace / "run.sh").chmod(0o755)
    (workspace / "link").symlink_to("run.sh")


def contents(folder):
    """Every entry's mode, with its bytes or its target."""

    def held(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {
        str(path.relative_to(folder)): (stat.filemode(path.lstat().st_mode), held(path))
        for path in folder.rglob("*")
    }


def repeated_effects(workspace):
    lines = Counter((workspace / LOG).read_text().split())
    return [line for line, times in lines.items() if times > 1]


def lost_steps(workspace, events, chores):
    """Chores with no single result, or whose result is `ok` though the log lacks their lines."""
    lines = set((workspace / LOG).read_text().split())
    results = [
        e for e in events if e["type"] == "call_finished" and not e["from_code"] and not e["frame"]
    ]
    if len(results) != chores + 1:
        return [f"{len(results) - 1} results for {chores} chores"]
    return [
        f"chore {number}: {result['text']}"
        for number, result in enumerate(results[:-1])
        if result["status"] != "unknown"
        and not (result["status"] == "ok" and _was_done(number, lines, events))
    ]


def _was_done(number, lines, events):
    reply, due = chore(number)
    if lines >= set(due):
        return True
    # A sub-agent goes on after a stop, though its own command may have been cut short.
    cut = {e["call"] for e in events if e.get("status") == "unknown"}
    calls = (e for e in events if e["type"] == "call_started" and e["call"] in cut)
    return "start_agent" in reply and any(e["args"].get("text") == f"{due[0]}\n" for e in calls)
