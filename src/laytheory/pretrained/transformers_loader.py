"""Loading of models with transformers: from a directory, without log output or pickles."""

from pathlib import Path
from typing import Any

import torch
import transformers

from laytheory.pretrained import hub


def load_component(class_name: str, directory: Path | None, **options: Any) -> Any:
    """Load the transformers class `class_name`, such as a tokenizer, from `directory`."""
    hub.disable_hub_telemetry()
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    with hub.report_load_errors(directory):
        return getattr(transformers, class_name).from_pretrained(
            directory, trust_remote_code=False, **options
        )


def load_model(class_name: str, directory: Path) -> Any:
    """Load the model class `class_name` from the safetensors in `directory`, for inference."""
    model = load_component(class_name, directory, use_safetensors=True, dtype=torch.float32)
    return model.eval().requires_grad_(False)
