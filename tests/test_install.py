"""Test the installation script and the advice about missing extras."""

import shutil
import subprocess
import sys
import venv

import pytest
from helpers import REPOSITORY_ROOT

from laytheory.utils import extras


def test_install_script_preserves_environment_with_other_python_version(tmp_path):
    shutil.copy(REPOSITORY_ROOT / "install.py", tmp_path)
    (tmp_path / ".python-version").write_text("3.99\n")
    venv.create(tmp_path / ".venv", symlinks=sys.platform != "win32")
    configuration = (tmp_path / ".venv/pyvenv.cfg").read_text()

    result = subprocess.run(
        [sys.executable, tmp_path / "install.py"], capture_output=True, text=True
    )

    assert result.returncode == 1
    assert "Python 3.99 is required" in result.stderr
    assert (tmp_path / ".venv/pyvenv.cfg").read_text() == configuration


@pytest.mark.parametrize(
    ("extra", "expects_version"), [("text", True), ("vision-full", True), ("web", False)]
)
def test_install_advice_names_python_version_for_onnx_runtime(monkeypatch, extra, expects_version):
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    required_version = (REPOSITORY_ROOT / ".python-version").read_text().strip()
    assert (
        f"needs Python {required_version}" in extras.format_install_hint(extra)
    ) == expects_version
