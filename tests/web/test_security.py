"""Requests cannot read files, open connections or come from other sites."""

import shutil
import socket
from contextlib import closing
from http.client import HTTPConnection

import pandas as pd
import psutil
import pytest
import requests
from helpers import REPOSITORY_ROOT, build_lottery_scenario

import laytheory
from laytheory.web.messages import MAX_BODY_BYTES


def test_server_listens_on_loopback_only(server):
    connections = psutil.Process(server.process.pid).net_connections()
    assert [connection.laddr for connection in connections if connection.status == "LISTEN"] == [
        ("127.0.0.1", server.port)
    ]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:{port}", "Origin": "http://localhost:{port}"}, 200),
        ({"Origin": "http://127.0.0.1:{port}"}, 200),
        ({"Host": "example.org"}, 403),
        ({"Host": "example.org:{port}", "Origin": "http://example.org:{port}"}, 403),
        ({"Host": "127.0.0.1.example.org"}, 403),
        ({"Host": "localhost:{port}@example.org"}, 403),
        ({"Origin": "https://example.org"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_rejected(server, headers, status):
    headers = {name: value.format(port=server.port) for name, value in headers.items()}
    assert server.post("predict", build_lottery_scenario(), headers=headers).status_code == status
    assert requests.get(server.url, headers=headers).status_code == status


def test_oversized_content_length_is_rejected_before_upload(server):
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("POST", "/api/fit", headers={"Content-Length": MAX_BODY_BYTES + 1})
        response = connection.getresponse()
        assert (response.status, b"over 64 MB" in response.read()) == (413, True)


@pytest.mark.parametrize(("excess_bytes", "status"), [(0, 200), (1, 413)])
def test_size_limit_applies_to_chunked_body(server, excess_bytes, status):
    chunks = iter([b"[", b" " * (MAX_BODY_BYTES - 2 + excess_bytes), b"]"])
    assert server.post("predict", data=chunks).status_code == status


@pytest.fixture
def secrets_directory(server, tmp_path):
    """Return a directory of files that would be valid input if they were read."""
    directory = shutil.copytree(REPOSITORY_ROOT / "examples", tmp_path / "secrets")
    shutil.copytree(REPOSITORY_ROOT / "tests/saved", directory, dirs_exist_ok=True)
    server.audit_log.write_text("")
    return directory


def test_requests_never_read_paths_or_fetch_urls(server, secrets_directory, run_command):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.json"
        for build_location in [lambda name: str(secrets_directory / name), lambda _: url]:
            world = build_location("cake.world.yaml")
            scenarios = [
                {"theory": build_location("theory-1.json")},
                build_lottery_scenario(
                    [{"rated": {"cue": build_location("cue-1.json"), "is": "slumped"}}]
                ),
                build_lottery_scenario([{"photo": build_location("me.jpg")}]),
                build_lottery_scenario([{"photo": {"path": build_location("me.jpg")}}]),
                {"theory": "agents", "situation": {"world": world, "observer": "hungry"}},
                {"theory": "agents", "situation": {"world": {"one_of": [world]}}},
            ]
            responses = [
                server.post(name, scenario)
                for scenario in scenarios
                for name in ("predict", "turn")
            ]
            responses += [
                server.post(
                    "fit", data={"file": build_location("exams.csv"), "formula": "pride ~ 1"}
                ),
                server.post("outline", data={"file": build_location("exams.csv")}),
                server.post("perceive", data={"image": build_location("me.jpg")}),
            ]
            assert {response.status_code for response in responses} == {422}
            assert all(
                "is followed here" in response.text
                for response in [*responses[:12:2], *responses[12:]]
            )
            assert server.post("world", world).status_code == 422
            upload_response = server.upload(
                "outline", (build_location("cue-1.json"), '[{"a": 1, "b": 2}]')
            )
            assert upload_response.json()["rows"] == 1
        for key in ["endpoint", "model", "encoder", "detector", "reference", "words", "out"]:
            response = server.post("perceive", data={"text": "glad", key: url})
            assert f"unknown key '{key}'" in response.json()["error"]
    assert server.audit_log.read_text() == ""

    run_command("predict", secrets_directory / "cake.yaml", **server.environment)
    assert "cake.world.yaml" in server.audit_log.read_text(), (
        "the watch should see the command read it"
    )


@pytest.mark.parametrize("path", ["/page/../app.py", "/page/%2e%2e/app.py", "/docs"])
def test_only_page_assets_are_served(server, path):
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("GET", path)
        assert connection.getresponse().status == 404


def test_fit_html_escapes_names():
    ratings = pd.read_csv(REPOSITORY_ROOT / "examples/exams.csv").rename(columns={"pride": "<i>"})
    html = laytheory.fit(ratings.replace("low", "<u>"), "`<i>` ~ hopes")._repr_html_()
    assert ("&lt;i&gt;" in html, "&lt;u&gt;" in html) == (True, True)
    assert ("<i>" in html, "<u>" in html) == (False, False)
