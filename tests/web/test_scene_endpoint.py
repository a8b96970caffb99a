import asyncio
import json
import multiprocessing
import shutil
import subprocess

import pytest
from helpers import REPOSITORY_ROOT, skip_unless_ci

from laytheory import InputError, Scene
from laytheory.web import scenes
from laytheory.web.messages import RequestBody
from laytheory.web.workers import WorkerPool

TAVERN_WORLD_PATH = REPOSITORY_ROOT / "examples/tavern.world.yaml"
OPEN_REQUEST = {"do": "open", "world": TAVERN_WORLD_PATH.read_text()}


def test_javascript_client_runs_tavern_scene(server):
    node = shutil.which("node") or skip_unless_ci("needs node on PATH")
    command = [node, REPOSITORY_ROOT / "examples/tavern.mjs", server.url]
    stdout = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Bors feels anger 1.00 toward player\nBors: glare" in stdout
    assert "Mara feels anger 1.00 toward player, but shows neutral" in stdout


def test_http_scene_matches_library(server):
    scene, scene_name = Scene(TAVERN_WORLD_PATH), server.post("scene", OPEN_REQUEST).json()["scene"]

    def send_request(**request):
        return server.post("scene", {"scene": scene_name} | request)

    scene.act("shove_Osk", agent="player")
    assert send_request(do="act", agent="player", action="shove_Osk", id=3).json()["id"] == 3
    saved_scene = send_request(do="save").json()["saved"]
    assert send_request(do="close").ok
    assert send_request(do="status").status_code == 422
    assert send_request(do="restore", saved=saved_scene).json()["turn"] == 1
    assert send_request(do="feelings").json()["everyone"] == scene.everyone()
    photo_response = send_request(
        do="perceive", observer="Edda", about="Osk", cues=[{"photo": "secrets/a.png"}]
    )
    world_response = server.post("scene", {"do": "open", "world": "secrets/a.world.yaml"})
    assert "is a path" in photo_response.json()["error"]
    assert "no path is followed" in world_response.json()["error"]


def test_scene_store_limits_count_and_idle_time(monkeypatch):
    monkeypatch.setattr(scenes, "MAX_OPEN_SCENES", 2)
    elapsed_minutes = 0
    store = scenes.SceneStore(Scene.warm_up, clock=lambda: 60 * elapsed_minutes)
    original_name = store.handle_request(OPEN_REQUEST)["scene"]
    fork_name = store.handle_request({"do": "fork", "scene": original_name})["scene"]
    with pytest.raises(InputError, match="at most 2 scenes"):
        store.handle_request(OPEN_REQUEST)
    elapsed_minutes = 20
    store.handle_request({"do": "status", "scene": original_name})
    elapsed_minutes = 40
    assert store.handle_request({"do": "fork", "scene": original_name})["ok"]
    with pytest.raises(InputError, match="30 idle minutes"):
        store.handle_request({"do": "status", "scene": fork_name})


def test_missing_scene_error_reports_actual_cause():
    store = scenes.SceneStore(lambda scene: None)
    name = store.handle_request(OPEN_REQUEST)["scene"]
    store.handle_request({"do": "close", "scene": name})
    with pytest.raises(InputError, match="closed by a `close` request"):
        store.handle_request({"do": "status", "scene": name})
    with pytest.raises(InputError, match=r"'other' is open\. Send `open`"):
        store.handle_request({"do": "status", "scene": "other"})


def test_killed_scene_worker_is_reported():
    async def run_requests():
        pool = WorkerPool(1, is_stateful=True)

        async def send_request(request):
            body = RequestBody(json.dumps(request).encode(), "")
            response = await pool.run_request("scene", body, lambda: asyncio.sleep(0, False))
            return json.loads(response.body)

        try:
            previous_children = set(multiprocessing.active_children())
            name = (await send_request(OPEN_REQUEST))["scene"]
            (worker,) = set(multiprocessing.active_children()) - previous_children
            worker.kill()
            # The first request finds the worker dead, and the second reaches its replacement.
            for _ in range(2):
                error = (await send_request({"do": "status", "scene": name}))["error"]
                assert "worker process was killed" in error
                assert "idle" not in error
            assert (await send_request(OPEN_REQUEST | {"scene": name}))["ok"]
        finally:
            pool.close()

    asyncio.run(run_requests())
