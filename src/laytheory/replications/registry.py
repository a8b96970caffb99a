"""The registry of replications, and the public function `laytheory.replicate`."""

from importlib import import_module
from typing import Any

from laytheory.replications.findings import Replication
from laytheory.utils.errors import InputError, format_unknown_name
from laytheory.utils.files import StrPath

DEFAULT_STUDIES = ("ong2015", "arici2024", "chen2024", "heffner2022", "alfonso2015", "etesam2023")
# These download gigabytes of models, so they run only when named.
_OPT_IN_STUDIES = ("gandhi2024", "troiano2023")

_ENDPOINT_OPTIONS = ("endpoint", "parameters", "timeout", "retries", "concurrency")
_REASONER_OPTIONS = ("reasoner", "model", *_ENDPOINT_OPTIONS, "limit")
_OPTIONS_BY_STUDY = {
    "troiano2023": ("reader", "limit"),
    "etesam2023": (*_REASONER_OPTIONS, "encoder", "captioner", "words", "captions", "skip"),
    "gandhi2024": (*_REASONER_OPTIONS, "answers"),
}


def replicate(
    study: str, data: StrPath | None = None, seed: int = 0, **options: Any
) -> Replication:
    """Recompute a paper's results from its data.

    Args:
        study: The name of the study, such as `ong2015`.
        data: The directory of data sets. By default LAYTHEORY_DATA, or else a verified download.
        seed: The seed for the bootstraps and other sampling.
        **options: The options of the studies that run pretrained models; see docs/replications.md.

    Returns:
        Each published value, with its recomputation and whether that is within tolerance.

    Raises:
        InputError: `study` is unknown, it does not take one of `options`, or its data are missing
            or malformed.
    """
    if study not in DEFAULT_STUDIES + _OPT_IN_STUDIES:
        raise InputError(format_unknown_name("study", study, DEFAULT_STUDIES + _OPT_IN_STUDIES))
    specified_options = {name: value for name, value in options.items() if value is not None}
    for name in specified_options:
        if name not in _OPTIONS_BY_STUDY.get(study, ()):
            raise InputError(f"{study} has no such option.", name, option=name)
    module = import_module(f"laytheory.replications.{study}.replication")
    return module.replicate(data, seed, **specified_options)
