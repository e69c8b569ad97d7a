import pytest

from autoagent.core.filenames import file_names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Saved `out/report.md`, and ./chart.png.", ["out/report.md", "chart.png"]),
        ("把结果保存到result.txt里", ["result.txt"]),
        ("Save 'my poem.txt', then run 'python a.py'", ["my poem.txt", "a.py"]),
        ("a README.md and a Makefile", ["README.md", "Makefile"]),
        ("See https://example.org/index.html on Node.js, e.g. v1.2", []),
        ("Call response.json() on all *.csv files", []),
    ],
)
def test_file_names_are_told_from_other_dotted_words(text, names):
    assert file_names(text) == names
