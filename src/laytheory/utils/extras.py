"""Detection of the package's optional extras, and instructions for installing them."""

import sys
import sysconfig
from functools import cache
from importlib.util import find_spec

from laytheory.utils.errors import InputError

_ONNX_RUNTIME_PYTHON = (3, 14)  # This is the latest version that ONNX Runtime has a build for.
_TEXT_MODULES = (
    "babel",
    "emoji",
    "linkify_it",
    "markdown_it",
    "py3langid",
    "selectolax",
    "spellchecker",
    "filelock",
    "huggingface_hub",
    "onnx",
    "onnxruntime",
    "safetensors",
    "tokenizers",
    "xxhash",
)
_VISION_MODULES = (*_TEXT_MODULES, "PIL", "pi_heif")
_MODULES_BY_EXTRA = {
    "text": _TEXT_MODULES,
    "vision": _VISION_MODULES,
    "vision-full": (*_VISION_MODULES, "torch", "transformers"),
    "web": ("fastapi", "plotly", "python_multipart", "uvicorn"),
    "formats": ("pyreadstat", "rdata"),
    "mcp": ("mcp", "mcp_types"),
    "arviz": ("arviz", "xarray"),
    "cluster": ("dask", "distributed"),
}


@cache
def is_extra_installed(extra: str) -> bool:
    """Return whether all the modules of `extra` are installed, without importing them."""
    return all(find_spec(module) is not None for module in _MODULES_BY_EXTRA[extra])


def format_install_hint(extra: str) -> str:
    """Return the command that installs `extra`, and the Python version that it needs."""
    if "onnxruntime" in _MODULES_BY_EXTRA[extra] and sys.version_info[:2] > _ONNX_RUNTIME_PYTHON:
        version = ".".join(map(str, _ONNX_RUNTIME_PYTHON))
        return (
            f"That extra needs Python {version}, since ONNX Runtime has no build for Python "
            f"{sysconfig.get_python_version()}. To install both into .venv, in a clone of "
            f"laytheory run: python3 install.py {extra}"
        )
    return f'In a clone of laytheory, run: pip install ".[{extra}]"'


def require_extra(extra: str, purpose: str, fallback_hint: str = "") -> None:
    """Raise an InputError if `extra` is not installed.

    Args:
        extra: The name of the extra.
        purpose: The feature that needs it, as the subject of the message.
        fallback_hint: A sentence on how to proceed without it.
    """
    if not is_extra_installed(extra):
        problem = f"{purpose} needs the {extra} extra."
        raise InputError(
            " ".join(filter(None, [problem, fallback_hint, format_install_hint(extra)]))
        )
