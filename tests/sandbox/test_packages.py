import importlib.util
import os
import tarfile
import zipfile

import pytest

from autoagent.core.errors import CommandError
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.packages import Packages
from tests.sandbox.sandboxes import METHODS, confined, services_in, shell


def build_wheel(folder, name, files, requires=""):
    info = f"{name}-1.0.dist-info"
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requires}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


def offline(folder):
    return {"PIP_FIND_LINKS": str(folder), "PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}


@pytest.mark.parametrize("method", METHODS)
def test_a_wheel_goes_where_code_can_import_it_but_not_change_it(tmp_path, method):
    build_wheel(tmp_path, "greeting", {"greeting.py": "TEXT = 'hello'"})
    build_wheel(
        tmp_path, "greeter", {"greeter.py": "from greeting import *"}, "Requires-Dist: greeting"
    )
    services = confined(tmp_path, method, shell=offline(tmp_path))
    (tmp_path / "workspace" / "pip.py").write_text("raise SystemExit('the workspace was used')")
    said = services.get(Packages).install("greeter>=1", lambda: None)
    assert said == "Installed greeter-1.0 greeting-1.0."
    code = "import greeter; print(greeter.TEXT); open(greeter.__file__, 'w')"
    result = shell(services.get(Sandbox), f'python -c "{code}"')
    assert result.output.startswith("hello\nTraceback")
    assert importlib.util.find_spec("greeter") is None
    assert os.listdir(tmp_path / "workspace") == ["pip.py"]


def test_a_source_package_is_never_built(tmp_path):
    (tmp_path / "setup.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with tarfile.open(tmp_path / "source-1.0.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "setup.py", "source-1.0/setup.py")
    packages = services_in(tmp_path, None, shell=offline(tmp_path)).get(Packages)
    with pytest.raises(CommandError, match="No matching distribution found for source"):
        packages.install("source", lambda: None)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "name",
    ["", "-e .", "--pre", ".", "./a", "a b", "a.whl", "a.tar.gz[x]", "a @ file:///a", "a\nb"],
)
def test_only_a_plain_requirement_is_taken(tmp_path, name):
    packages = services_in(tmp_path, None, shell=offline(tmp_path)).get(Packages)
    with pytest.raises(CommandError, match="is not a package name"):
        packages.install(name, lambda: None)
