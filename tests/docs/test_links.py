import re

from tests.docs.pages import PAGES, ROOT, prose


def links(page):
    """Each link within the project, as the file that it leads to and its anchor."""
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        file, _, anchor = target.partition("#")
        yield ((ROOT / page).parent / file).resolve() if file else ROOT / page, anchor


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(str(path.relative_to(ROOT))), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_its_heading():
    broken = [
        (page, path.name, anchor)
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in links("README.md")}
    assert {ROOT / page for page in PAGES} - linked == {ROOT / "README.md"}
