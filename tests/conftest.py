import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def workshop(tmp_path, monkeypatch):
    """An empty working folder, but for a copy of the examples."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(workshop):
    def run(*arguments, stdin=None):
        call = [sys.executable, "-m", "linchk", *map(str, arguments)]
        return subprocess.run(call, input=stdin, capture_output=True, encoding="utf-8", timeout=120)

    return run


@pytest.fixture(scope="session")
def program():
    def find(name):
        if (path := shutil.which(name)) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
        return path

    return find
