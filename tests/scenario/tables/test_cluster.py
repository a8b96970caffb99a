"""Tests of `tabulate` and `perceive` on a real local cluster with two worker processes."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from fakes import BLUE, RED, ColorEncoder, create_solid_image
from helpers import REPOSITORY_ROOT, generate_lottery

from laytheory import InputError, perceive, tabulate
from laytheory.perception.settings import PerceptionSettings, resolve_paths


@pytest.fixture
def lottery_table_path(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("laytheory.scenario.tables.streaming._RESULTS_PER_BLOCK", 200)
    frame = pd.DataFrame([generate_lottery(rng) for _ in range(3000)])
    frame["won"] = [prizes[0] if row % 97 else 0.5 for row, prizes in enumerate(frame.prizes)]
    frame.assign(said="wow").to_csv(tmp_path / "spins.csv")
    return tmp_path / "spins.csv"


def test_tabulate_output_is_unchanged_by_worker_loss(dask_client, lottery_table_path, tmp_path):
    local_result = tabulate("predict", lottery_table_path, tmp_path / "local.csv", theory="lottery")
    worker_pids = list(dask_client.run(os.getpid).values())

    def kill_worker(summary):
        if summary.rows > 1000 and len(worker_pids) == 2:
            os.kill(worker_pids.pop(), signal.SIGKILL)

    options = {"theory": "lottery", "scheduler": dask_client, "progress": kill_worker}
    cluster_result = tabulate("predict", lottery_table_path, tmp_path / "cluster.csv", **options)
    assert len(worker_pids) == 1
    executed_counts = dask_client.run(
        lambda dask_worker: (os.getpid(), dask_worker.state.executed_count)
    )
    assert dict(executed_counts.values())[worker_pids[0]] > 2
    assert cluster_result.to_data() == local_result.to_data()
    assert (cluster_result.rows, cluster_result.failed) == (3000, 31)
    assert (tmp_path / "cluster.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


def test_cli_accepts_scheduler_url(dask_client, lottery_table_path, run_command):
    arguments = ["explain", lottery_table_path, "--theory", "lottery", "--keep", "won"]
    cluster_result = run_command(*arguments, "--scheduler", dask_client.scheduler.address)
    assert cluster_result.returncode == 0
    assert cluster_result.stdout == run_command(*arguments).stdout


@pytest.mark.parametrize("url", ["", "nonsense://"])
def test_invalid_scheduler_url_raises_input_error(url, lottery_table_path, tmp_path):
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        tabulate(
            "predict", lottery_table_path, tmp_path / "out.csv", theory="lottery", scheduler=url
        )


@pytest.fixture
def client_directory(dask_client, tmp_path, monkeypatch):
    """Give the client and the workers different working directories, each with a `photo.png`."""
    for name, color in {"client": RED, "worker": BLUE}.items():
        (tmp_path / name).mkdir()
        create_solid_image(color).save(tmp_path / name / "photo.png")
    dask_client.wait_for_workers(2)
    original_directory = os.getcwd()  # noqa: PTH109
    dask_client.run(os.chdir, tmp_path / "worker")
    monkeypatch.chdir(tmp_path / "client")
    yield tmp_path / "client"
    dask_client.run(os.chdir, original_directory)


def test_perceive_resolves_relative_paths_on_client(dask_client, client_directory, rng):
    (client_directory / "reference").mkdir()
    for index, color in enumerate(rng.integers(60, 120, (12, 3))):
        create_solid_image(tuple(color)).save(f"reference/{index}.png")
    options = {
        "whole": True,
        "encoder": ColorEncoder(),
        "labels": "angry,sad",
        "reference": "reference",
    }
    result = perceive("photo.png", scheduler=dask_client, annotate="drawings", **options)
    assert result.items == perceive("photo.png", **options).items
    assert result.people[0]["top"] == "angry"
    assert (client_directory / "drawings/photo.annotated.jpg").exists()


def test_resolve_paths_changes_only_model_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "local").mkdir()
    settings = resolve_paths(PerceptionSettings(encoder="local", model="local", captioner="a/b"))
    assert (settings.encoder, settings.model) == (str(tmp_path / "local"),) * 2
    assert settings.captioner == "a/b"
    remote = PerceptionSettings(endpoint="http://localhost:1", model="local")
    assert resolve_paths(remote) == remote


def test_tabulate_resolves_world_path_on_client(dask_client, client_directory):
    shutil.copy(REPOSITORY_ROOT / "examples/boss-worker.world.yaml", client_directory)
    shutil.copy(REPOSITORY_ROOT / "examples/fired.yaml", client_directory)
    pd.DataFrame({"said": ["wow"] * 110}).to_csv("rows.csv", index=False)
    summary = tabulate("predict", "rows.csv", "out.csv", "fired.yaml", scheduler=dask_client)
    assert (summary.rows, summary.failed) == (110, 0)


def test_tabulate_resolves_photo_path_on_client(pretrained_models, dask_client, client_directory):
    shutil.copy(REPOSITORY_ROOT / "examples/smiling.png", "photo.png")
    # The first 100 rows run on the client, so only the last row has a photograph.
    pd.DataFrame({"won": 60, "photo": [None] * 100 + ["photo.png"]}).to_csv("rows.csv", index=False)
    scenario = {"theory": "lottery", "situation": {"prizes": [25, 60], "chances": [0.5, 0.5]}}
    tabulate("predict", "rows.csv", "local.csv", scenario)
    tabulate("predict", "rows.csv", "cluster.csv", scenario, scheduler=dask_client)
    result = pd.read_csv("cluster.csv")
    assert result.equals(pd.read_csv("local.csv"))
    assert result["happiness"][100] != result["happiness"][0]


def test_perceive_output_is_unchanged_by_worker_loss(pretrained_models, dask_client, tmp_path):
    from PIL import Image

    (image_directory := tmp_path / "album").mkdir()
    for index in range(12):
        Image.open(REPOSITORY_ROOT / "examples/smiling.png").rotate(2 * index).save(
            image_directory / f"{index}.png"
        )
    (image_directory / "broken.png").write_text("not an image")
    local_result = perceive(image_directory, whole=True).to_data()
    output_path = tmp_path / "run.jsonl"

    dask_client.wait_for_workers(2)
    worker_pid = dask_client.run(os.getpid).popitem()[1]
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(
            perceive, image_directory, whole=True, out=output_path, scheduler=dask_client
        )
        while not (future.done() or (output_path.exists() and output_path.stat().st_size)):
            time.sleep(0.01)
        os.kill(worker_pid, signal.SIGKILL)
        assert not future.done()
    assert future.result().to_data() == local_result
    assert len(output_path.read_text().splitlines()) == len(local_result) == 13
