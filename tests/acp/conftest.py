import pytest


@pytest.fixture
def rig():
    pytest.importorskip("acp", reason="needs the acp extra")
    from tests.acp import rig

    return rig


@pytest.fixture
def open_editor(rig, server):
    editors = []

    def start(*, able=(), **options):
        options = {"base_url": server.url, "model": "test-model", **options}
        editors.append(rig.Editor(options, **dict(able)))
        return editors[-1]

    yield start
    for editor in editors:
        editor.close()


@pytest.fixture
def editor(open_editor, workspace):
    """With a session in the workspace."""
    editor = open_editor()
    editor.new(workspace)
    return editor
