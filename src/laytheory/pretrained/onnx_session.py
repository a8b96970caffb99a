"""ONNX Runtime sessions, without telemetry or busy waiting."""

import os
from pathlib import Path
from typing import Any

# ONNX Runtime reads this variable on import. Without it, the library writes a device identifier to
# the user's cache directory and connects to a telemetry host. No other module may import it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_session(graph_path: Path) -> Any:
    """Open a CPU session for the graph at `graph_path`, limited to OMP_NUM_THREADS threads."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    thread_count = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(thread_count) if thread_count.isdigit() else 0
    # Idle threads would otherwise spin, and take CPU time from the next model.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph_path, options, providers=["CPUExecutionProvider"])
