"""Signals and closed streams must leave no traceback and no partially written file."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
from helpers import REPOSITORY_ROOT

import laytheory

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


SIGNAL_NAMES = ["SIGINT", "SIGTERM", "SIGHUP"]
TIMEOUT_SECONDS = 120
WORLD_PATH = REPOSITORY_ROOT / "examples/boss-worker.world.yaml"
MCP_INITIALIZE_REQUEST = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}
# This script runs the command, and raises SIGINT in the first call of `function_name` that an
# import makes once pandas has started to load.
INTERRUPT_IMPORT_SCRIPT = """
import signal, sys
from laytheory.cli import main

def interrupt_call(frame, event, _):
    if event == "call" and frame.f_code.co_name == {function_name!r} and "pandas" in sys.modules:
        if "importlib" in frame.f_back.f_code.co_filename:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

sys.setprofile(interrupt_call)
main()
"""


@contextmanager
def start_process(
    *arguments, program=("-m", "laytheory"), ignored_signals=(), closed_descriptors=(), **options
):
    """Start the command with some signals ignored or descriptors closed, and kill it on exit."""

    def configure_child():
        # A child inherits ignored signals from a test runner in the background or under nohup.
        for name in SIGNAL_NAMES:
            handler = signal.SIG_IGN if name in ignored_signals else signal.SIG_DFL
            signal.signal(signal.Signals[name], handler)
        for descriptor in closed_descriptors:
            os.close(descriptor)

    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    command = [sys.executable, *program, *arguments]
    with subprocess.Popen(command, preexec_fn=configure_child, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.02)


def exchange_line(process, request):
    process.stdin.write(json.dumps(request).encode() + b"\n")
    process.stdin.flush()
    return json.loads(process.stdout.readline())


def assert_quiet_exit(process, expected_status):
    """Wait with standard input still open, and allow only progress lines on standard error."""
    assert process.wait(TIMEOUT_SECONDS) == expected_status
    lines = process.stderr.read().decode().splitlines()
    assert [line for line in lines if line and not line.endswith("rows so far")] == []


@pytest.fixture
def large_table_path(tmp_path):
    (tmp_path / "in.csv").write_text("prizes,chances,won\n" + "1 2,.5 .5,2\n" * 1_000_000)
    return tmp_path / "in.csv"


@pytest.mark.parametrize("signal_name", SIGNAL_NAMES)
def test_interrupted_table_run_preserves_existing_output(signal_name, large_table_path, tmp_path):
    (output_path := tmp_path / "out.parquet").write_text("old")
    with start_process(
        "predict", large_table_path, "--theory", "lottery", "--out", output_path
    ) as process:
        wait_until(
            lambda: any(partial_file.stat().st_size for partial_file in tmp_path.glob(".out*")),
            process,
        )
        process.send_signal(signal.Signals[signal_name])
        assert_quiet_exit(process, 128 + signal.Signals[signal_name])
    assert output_path.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [large_table_path, output_path]


def test_table_blocks_are_flushed_before_progress_callback(tmp_path):
    (tmp_path / "in.csv").write_text("prizes,chances,won\n" + "1 2,.5 .5,2\n" * 150)
    sizes = []

    def record_size(summary):
        sizes.extend(partial_file.stat().st_size for partial_file in tmp_path.glob(".out*"))

    paths = tmp_path / "in.csv", tmp_path / "out.parquet"
    laytheory.tabulate("predict", *paths, theory="lottery", progress=record_size)
    assert 0 < sizes[0] < sizes[1]


# `cb` is importlib's weakref callback, and Cython calls `register` under a bare `except`.
@pytest.mark.parametrize("function_name", ["cb", "register"])
def test_sigint_during_import_is_not_lost(function_name, tmp_path):
    (tmp_path / "in.csv").write_text("prizes,chances,won\n" + "1 2,.5 .5,2\n" * 20_000)
    program = "-c", INTERRUPT_IMPORT_SCRIPT.format(function_name=function_name)
    arguments = ["predict", "in.csv", "--theory", "lottery", "--out", "out.csv"]
    with start_process(*arguments, program=program, cwd=tmp_path) as process:
        assert_quiet_exit(process, 130)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_discarded_interrupt_is_resent_without_interrupting_cleanup():
    code = """
import contextlib, signal, time
from laytheory.utils.signals import run_until_terminated

class InterruptedFinalizer:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def command():
    try:
        with contextlib.suppress(BaseException):
            InterruptedFinalizer()
            signal.raise_signal(signal.SIGTERM)
        time.sleep(1000)
    finally:
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.05)
        print("cleaned up")

run_until_terminated(command)
"""
    with start_process(program=("-c", code)) as process:
        assert_quiet_exit(process, 143)
        assert process.stdout.read() == b"cleaned up\n"


def test_blocked_cleanup_times_out_and_removes_temporary_directories(tmp_path):
    code = """
import signal, tempfile, time
from laytheory.utils import signals

def command():
    with tempfile.TemporaryDirectory(dir="."):
        try:
            signal.raise_signal(signal.SIGHUP)
        finally:
            time.sleep(1000)

signals.CLEANUP_TIMEOUT_SECONDS = 0.05
signals.run_until_terminated(command)
"""
    with start_process(program=("-c", code), cwd=tmp_path) as process:
        assert_quiet_exit(process, 129)
    assert list(tmp_path.iterdir()) == []


def test_interrupted_scene_exits_with_status_130():
    with start_process("run", WORLD_PATH, stdin=subprocess.PIPE) as process:
        assert exchange_line(process, {"do": "status"})["ok"]
        process.send_signal(signal.SIGINT)
        assert_quiet_exit(process, 130)


def test_sighup_is_ignored_under_nohup():
    with start_process(
        "run", WORLD_PATH, stdin=subprocess.PIPE, ignored_signals=["SIGHUP"]
    ) as process:
        assert exchange_line(process, {"do": "status"})["ok"]
        process.send_signal(signal.SIGHUP)
        assert exchange_line(process, {"do": "status"})["ok"]
        process.stdin.close()
        assert_quiet_exit(process, 0)


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
def test_mcp_server_exits_on_signal_with_open_stdin(signal_name):
    with start_process("mcp", stdin=subprocess.PIPE) as process:
        assert "result" in exchange_line(process, MCP_INITIALIZE_REQUEST)
        process.send_signal(signal.Signals[signal_name])
        assert_quiet_exit(process, 128 + signal.Signals[signal_name])


@pytest.mark.parametrize(("signal_name", "expected_status"), [("SIGINT", 0), ("SIGHUP", 129)])
def test_http_server_exits_quietly_during_worker_startup(signal_name, expected_status):
    with start_process("serve", "--port", "0", start_new_session=True) as process:
        server = psutil.Process(process.pid)
        wait_until(
            lambda: any(child.cpu_times().user > 0.2 for child in server.children()), process
        )
        # A terminal signals the whole process group.
        os.killpg(process.pid, signal.Signals[signal_name])
        assert_quiet_exit(process, expected_status)


def test_closed_stdout_is_reported():
    with start_process(
        "predict", REPOSITORY_ROOT / "examples/wheel.yaml", closed_descriptors=[1]
    ) as process:
        expected = b"laytheory: cannot write the output: standard output is closed.\n"
        assert (process.stderr.read(), process.wait()) == (expected, 2)


@pytest.mark.parametrize("arguments", [("predict", "-"), ("run", WORLD_PATH)])
def test_closed_stdin_is_reported(arguments):
    with start_process(*arguments, closed_descriptors=[0]) as process:
        expected = b"laytheory: standard input: cannot read from a closed stream.\n"
        assert (process.stderr.read(), process.wait()) == (expected, 2)


def test_table_is_written_with_standard_streams_closed(tmp_path):
    (tmp_path / "in.csv").write_text("prizes,chances,won\n1 2,.5 .5,2\n")
    arguments = ["predict", "in.csv", "--theory", "lottery", "--out", "out.jsonl"]
    with start_process(*arguments, closed_descriptors=[0, 1, 2], cwd=tmp_path) as process:
        assert process.wait() == 0
    assert json.loads((tmp_path / "out.jsonl").read_text())["won"] in (2, "2")


def test_closed_stderr_does_not_redirect_errors_to_stdout():
    with start_process("predict", "absent.yaml", closed_descriptors=[2]) as process:
        assert (process.stdout.read(), process.wait()) == (b"", 2)


def test_detector_reports_no_leak_at_exit(full_vision_models, run_command):
    result = run_command("perceive", REPOSITORY_ROOT / "examples/smiling.png")
    assert result.returncode == 0
    assert "leaked" not in result.stderr


@pytest.mark.parametrize("failing_method", ["_write_single_row", "_assemble_xml_file"])
def test_disk_full_error_names_temporary_directory(failing_method, tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "in.csv").write_text("prizes,chances,won\n1 2,.5 .5,2\n")
    (temporary_directory := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary_directory))
    monkeypatch.setattr(f"xlsxwriter.worksheet.Worksheet.{failing_method}", raise_disk_full)
    with pytest.raises(laytheory.InputError, match=r"left on device\. Set TMPDIR") as raised:
        laytheory.tabulate("predict", tmp_path / "in.csv", tmp_path / "out.xlsx", theory="lottery")
    assert raised.value.source == str(temporary_directory)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in.csv", "tmp"]


@pytest.mark.parametrize("input_kind", ["table", "scenario"])
def test_broken_pipe_prints_no_error(input_kind, large_table_path):
    arguments = (
        [large_table_path, "--theory", "lottery"]
        if input_kind == "table"
        else [REPOSITORY_ROOT / "examples/wheel.yaml"]
    )
    with start_process("predict", *arguments) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
