"""A repository served by git's own HTTP backend."""

import os
import shutil
import subprocess
from email import message_from_bytes
from urllib.parse import urlsplit

import pytest

from tests.web.loopback import Reply

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
_ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@test", *arguments]
    return subprocess.check_output(command, cwd=folder, env=_ENVIRONMENT, text=True).strip()


def make_repository(folder, files):
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "-q", "-m", "Add files")
    return folder


def git_backend(root):
    def answer(request):
        url = urlsplit(request.target)
        variables = {
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
        }
        output = subprocess.run(
            ["git", "http-backend"],
            input=request.body,
            env=_ENVIRONMENT | variables,
            capture_output=True,
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = message_from_bytes(head)
        return Reply(body, headers.get_content_type(), int(headers.get("Status", "200")[:3]))

    return answer
