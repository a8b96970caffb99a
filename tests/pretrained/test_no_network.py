"""A run with cached models opens no connection, makes no DNS query and stores no identifier."""

import os
import re
import subprocess
import sys

from helpers import skip_unless_ci

from laytheory.perception.settings import PerceptionSettings
from laytheory.pretrained import hub
from laytheory.pretrained.text_encoders import TextEncoder

LANGUAGE_MODEL = "google/flan-t5-small"
# ONNX Runtime's telemetry, when enabled, first connects about 10 seconds after a model is loaded.
OBSERVATION_SECONDS = 30
UNSHARE_COMMAND = ["unshare", "--map-root-user", "--net"]
STRACE_COMMAND = [
    "strace",
    "--follow-forks",
    "--seccomp-bpf",
    "--trace=connect,sendto,sendmsg,sendmmsg",
]
SCRIPT = f"""
import time
import laytheory
from PIL import Image
from skimage.data import astronaut

story = {{"story": "My dog died.", "reader": "light"}}
assert laytheory.predict(theory="event", situation=story).means
deadline = time.monotonic() + {OBSERVATION_SECONDS}
assert laytheory.perceive(Image.fromarray(astronaut())).people

from laytheory.text.labels import resolve_label
from laytheory.perception.reasoners.language_models import LanguageModelReasoner
from laytheory.perception.questions import Question

LanguageModelReasoner({LANGUAGE_MODEL!r}).judge(Question((resolve_label("sad"),), "My dog died."))

import arviz, distributed, fastapi, mcp, plotly.graph_objects, pooch

time.sleep(max(deadline - time.monotonic(), 0))
"""


def test_cached_models_run_without_network_access(full_vision_models, tmp_path):
    from huggingface_hub.constants import HF_HUB_CACHE

    try:
        subprocess.run([*UNSHARE_COMMAND, *STRACE_COMMAND, "true"], check=True, capture_output=True)
    except OSError, subprocess.CalledProcessError:
        skip_unless_ci("needs strace, and permission to create a network namespace with unshare")
    TextEncoder("light")
    for name in (PerceptionSettings.encoder, PerceptionSettings.detector, LANGUAGE_MODEL):
        hub.fetch_model(name)
    user_directory, trace_path = tmp_path / "home", tmp_path / "trace"
    user_directory.mkdir()
    # Nothing else is inherited, so no opt-out such as ORT_DISABLE_TELEMETRY or CI is set.
    inherited_names = (
        "PATH",
        "PYTHONPATH",
        "LAYTHEORY_CACHE",
        "LAYTHEORY_MODELS",
        "OMP_NUM_THREADS",
    )
    environment = {name: os.environ[name] for name in inherited_names if name in os.environ}
    environment |= {"HOME": str(user_directory), "USER": "test", "HF_HUB_CACHE": HF_HUB_CACHE}

    result = subprocess.run(
        [*UNSHARE_COMMAND, *STRACE_COMMAND, f"--output={trace_path}", sys.executable, "-c", SCRIPT],
        env=environment,
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stderr
    trace = trace_path.read_text()
    assert "exited with 0" in trace
    assert re.findall(r".*(?:AF_INET|resolve).*", trace) == []
    written_paths = [
        path.relative_to(user_directory) for path in user_directory.rglob("*") if path.is_file()
    ]
    assert [path for path in written_paths if "matplotlib" not in path.parts] == []
