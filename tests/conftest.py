"""Fixtures that all test modules share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import skip_unless_ci

from laytheory.utils.extras import format_install_hint, is_extra_installed


def pytest_configure(config):
    """Give each xdist worker one thread, since oversubscribed cores triple the slow tests' time."""
    if config.getoption("numprocesses"):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def data_directory():
    directory = os.environ.get("LAYTHEORY_DATA")
    if directory:
        return Path(directory).resolve()
    return skip_unless_ci("needs the authors' data: set LAYTHEORY_DATA (see docs/replications.md)")


@pytest.fixture(scope="session")
def pretrained_models():
    if not (os.environ.get("LAYTHEORY_TEST_MODELS") or os.environ.get("CI")):
        pytest.skip("downloads pretrained models: set LAYTHEORY_TEST_MODELS=1")


@pytest.fixture(scope="session")
def full_vision_models(pretrained_models):
    if not is_extra_installed("vision-full"):
        skip_unless_ci(format_install_hint("vision-full"))


@pytest.fixture(scope="session")
def wheel_data(data_directory):
    from laytheory.datasets.wheel import WheelData

    return WheelData(data_directory)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def run_command(tmp_path):
    """Return a function that runs the CLI in a subprocess, in an empty directory."""

    def run_subprocess(*arguments, stdin="", **environment):
        return subprocess.run(
            [sys.executable, "-m", "laytheory", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=tmp_path,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"} | environment,
        )

    return run_subprocess


@pytest.fixture(scope="module")
def dask_client():
    """Yield a client of two worker processes on loopback. A killed worker is restarted."""
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, **options) as local_cluster,
        Client(local_cluster, set_as_default=False) as client,
    ):
        yield client
