"""Tables read in this process, which is quicker than a worker and logic all the same."""

import io

import openpyxl
import pytest

from autoagent.core.environment import Environment
from autoagent.core.settings import Settings
from autoagent.tables import access
from autoagent.workspace.paths import Workspace


class Folder:
    def __init__(self, root):
        self.root = root
        self.workspace = Workspace(Settings(workspace=str(root)), Environment({}))

    def put(self, name, content):
        """Text, bytes, or for a workbook each sheet's rows."""
        if isinstance(content, dict):
            book = openpyxl.Workbook()
            book.remove(book.active)
            for title, rows in content.items():
                sheet = book.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            book.save(buffer := io.BytesIO())
            content = buffer.getvalue()
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def answer(self, sql):
        with access.queried(self.workspace, sql, lambda path: None) as (answer, _):
            return answer

    def rows(self, sql):
        return self.answer(sql).rows.splitlines()[1:]

    def saved(self, sql, suffix=".csv"):
        with access.queried(self.workspace, sql, lambda path: None, suffix=suffix) as (_, path):
            return path.read_bytes()

    def edited(self, sql):
        return access.edited(self.workspace, sql, lambda path: None).data


@pytest.fixture
def folder(workspace, monkeypatch):
    monkeypatch.setattr("autoagent.documents.worker_main.is_serving", True)
    return Folder(workspace)
