"""A signal ends a run without waiting for the endpoint requests in flight."""

import signal
import subprocess
import sys
import threading
import time

import pytest
from fakes import build_completion

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

TEXTS = ["first", "stalled", "third", "stalled again", "fifth", "sixth"]
TIMEOUT_SECONDS = 60


def prepare_perceive(directory):
    return ["perceive", *(f"--text={text}" for text in TEXTS), "--out=r.replies.jsonl"]


def prepare_survey(directory):
    (directory / "trials.csv").write_text("\n".join(["event", *TEXTS]))
    options = ["--question={event}", "--choices=sadness,joy", "--samples=1", "--out=r.csv"]
    return ["survey", "trials.csv", *options]


@pytest.mark.parametrize(
    ("prepare_command", "signal_name"),
    [(prepare_perceive, "SIGINT"), (prepare_survey, "SIGTERM")],
)
def test_signal_exits_and_saves_finished_replies(
    chat_server, tmp_path, prepare_command, signal_name
):
    stalled, released = threading.Semaphore(0), threading.Event()

    def answer_request(request):
        if "stalled" in request["messages"][0]["content"]:
            stalled.release()
            released.wait()
        return build_completion("sadness")

    chat_server.answer = answer_request
    options = [f"--{name}={value}" for name, value in chat_server.options.items()]
    with subprocess.Popen(
        [
            sys.executable,
            "-m",
            "laytheory",
            *prepare_command(tmp_path),
            *options,
            "--concurrency=3",
        ],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert stalled.acquire(timeout=TIMEOUT_SECONDS)
            assert stalled.acquire(timeout=TIMEOUT_SECONDS)
            time.sleep(1)  # The third reply is sent already, but the client must read it.
            process.send_signal(getattr(signal, signal_name))
            _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            released.set()
            process.kill()
    assert process.returncode == 128 + getattr(signal, signal_name)
    assert b"Traceback" not in stderr
    first_line, third_line = (tmp_path / "r.replies.jsonl").read_text().splitlines()
    assert ("first" in first_line, "third" in third_line) == (True, True)
    assert len(chat_server.requests) <= 4
