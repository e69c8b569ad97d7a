from autoagent.documents import document_text, problems_in
from tests.documents.making import saved, workbook


def test_without_ironcalc_a_workbook_is_read_and_says_what_is_lacking(tmp_path, monkeypatch):
    (tmp_path / "ironcalc.py").write_text("raise ModuleNotFoundError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("autoagent.documents.bounds._idle", [])  # A worker keeps its variables.
    data = saved(workbook([21, "=A1*2"]).save)
    assert "needs the package ironcalc" in document_text(data, "a.xlsx")
    assert problems_in(data, "a.xlsx") == []
