"""Fixtures for the tests of table reading."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from laytheory.cli import app
from laytheory.utils.options import OPTION_FORMATTER, format_flag


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    """Return a function that runs a command in a copy of `cases`, and parses its JSON output."""
    shutil.copytree(Path(__file__).parent / "cases", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def invoke_command(command):
        arguments = [*shlex.split(command), "--json"]
        with OPTION_FORMATTER.set(format_flag):
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        return json.loads(result.stdout)

    return invoke_command
