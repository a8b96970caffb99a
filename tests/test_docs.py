"""Every example in the manual runs, a page at a time and in order."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fake_raters import answer_randomly
from fakes import serve_fake_chat as chat_server
from helpers import REPOSITORY_ROOT
from serving import start_server

import laytheory

MANUAL_PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").rglob("*.md"))]
# These fixtures skip a page whose models or data are unavailable.
REQUIRED_FIXTURES = {
    page: ["pretrained_models"]
    for page in ["cues.md", "http.md", "perception.md", "photographs.md"]
}
REQUIRED_FIXTURES |= {
    page: ["pretrained_models"] for page in ["README.md", "events.md", "stories.md"]
}
REQUIRED_FIXTURES["replications.md"] = REQUIRED_FIXTURES["language-model.md"] = ["data_directory"]
DOCUMENTED_ENDPOINT = "http://localhost:8080/v1"
# The commands on these pages install things, so .ci/run and .ci/check-installs run them.
RUNNABLE_LANGUAGES = {"README.md": "python", "explorer.md": "python", "index.md": "python"}


def extract_code_blocks(page, languages):
    pattern = rf"^```({languages})\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def extract_runnable_examples(page):
    return extract_code_blocks(page, RUNNABLE_LANGUAGES.get(page.name, "python|sh|yaml"))


def run_yaml_example(text, directory):
    (path := directory / "example.yaml").write_text(text)
    if "minds:" in text:
        scene = laytheory.Scene(path)
        assert scene.decide(scene.mover or next(iter(scene.beliefs))).q
    else:
        assert (
            len((laytheory.plan if "plan:" in text else laytheory.explain)(path).to_records()) > 1
        )


def run_shell_example(text):
    if not shutil.which("bash"):
        pytest.skip("needs bash")
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["bash", "-euo", "pipefail", "-c", text]
    process = subprocess.run(
        command, env=os.environ | {"PATH": search_path}, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert '"ok":false' not in process.stdout


@pytest.fixture
def endpoint(monkeypatch):
    """Yield the URL of a fake chat server, which replaces the one in the examples."""
    monkeypatch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', '')}")
    with chat_server() as server:
        server.answer = answer_randomly
        yield server.options["endpoint"]


@pytest.mark.parametrize(
    "page", list(filter(extract_runnable_examples, MANUAL_PAGES)), ids=lambda page: page.name
)
def test_manual_examples_run(page, tmp_path, monkeypatch, request):
    for fixture_name in REQUIRED_FIXTURES.get(page.name, []):
        request.getfixturevalue(fixture_name)
    monkeypatch.chdir(tmp_path)
    if page.parent.name != "tutorials":  # Tutorials start in an empty directory.
        shutil.copytree(REPOSITORY_ROOT / "examples", tmp_path / "examples")
    namespace = {"__name__": "example"}
    for language, text in extract_runnable_examples(page):
        if DOCUMENTED_ENDPOINT in text:
            text = text.replace(DOCUMENTED_ENDPOINT, request.getfixturevalue("endpoint"))
        if language == "python":
            exec(text, namespace)
        elif language == "yaml":
            run_yaml_example(text, tmp_path)
        elif "127.0.0.1:8000" in text:
            with start_server() as (port, _):
                run_shell_example(
                    text.replace(":8000", f":{port}").replace("curl", "curl -f --noproxy '*'")
                )
        else:
            run_shell_example(text)


def test_api_reference_lists_every_public_name():
    text = (REPOSITORY_ROOT / "docs/reference.md").read_text()
    assert [name for name in laytheory.__all__ if not re.search(rf"[.`]{name}[`\n]", text)] == []


def iter_documented_functions():
    for name in laytheory.__all__:
        if inspect.isclass(public := getattr(laytheory, name)):
            for method_name, method in vars(public).items():
                function = getattr(method, "__func__", method)
                if inspect.isfunction(function) and function.__doc__ and method_name[0] != "_":
                    yield function
        else:
            yield public


def test_api_reference_documents_every_parameter():
    undocumented = [
        (function.__qualname__, parameter)
        for function in iter_documented_functions()
        for parameter in inspect.signature(function).parameters
        if parameter not in ("self", "cls")
        and not re.search(rf"^\s+\**{parameter}:", function.__doc__, re.MULTILINE)
    ]
    assert undocumented == []


def test_dir_lists_every_public_name():
    assert set(laytheory.__all__) <= set(dir(laytheory))


def test_ci_runs_readme_commands():
    commands = re.findall(
        r"^python3 .*", extract_code_blocks(REPOSITORY_ROOT / "README.md", "sh")[0][1], re.MULTILINE
    )
    assert len(commands) == 2
    assert all(command in (REPOSITORY_ROOT / ".ci/run").read_text() for command in commands)


def test_readme_story_output_matches_documented_output(pretrained_models, capsys):
    (_, code), (_, documented_output), *_ = extract_code_blocks(
        REPOSITORY_ROOT / "README.md", "python|text"
    )
    exec(code, {})
    actual, expected = (
        [line.split(":")[0].split("% ") for line in text.splitlines()]
        for text in (capsys.readouterr().out, documented_output)
    )
    # Processors round 8-bit arithmetic differently.
    assert {emotion: int(percentage) for percentage, emotion in actual} == pytest.approx(
        {emotion: int(percentage) for percentage, emotion in expected}, abs=5
    )


def test_readme_numbers_appear_in_manual():
    def extract_numbers(text):
        return set(re.findall(r"\d*[.,]?\d+", text))

    row_pattern = r"^\| \[.*\]\((.*)#(.*)\) \|.*\|(.*\|.*)\|$"
    rows = re.findall(
        row_pattern, (REPOSITORY_ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    assert rows
    for page, anchor, cells in rows:
        sections = (REPOSITORY_ROOT / page).read_text(encoding="utf-8").lower().split("\n## ")
        (section,) = [
            candidate for candidate in sections if candidate.startswith(anchor.replace("-", " "))
        ]
        assert extract_numbers(cells) <= extract_numbers(section), page


def test_version_matches_citation_and_changelog():
    version = re.search(
        r'^version = "(.*)"', (REPOSITORY_ROOT / "pyproject.toml").read_text(), re.MULTILINE
    )[1]
    assert f"version: {version}\n" in (REPOSITORY_ROOT / "CITATION.cff").read_text()
    assert f"## {version}\n" in (REPOSITORY_ROOT / "CHANGELOG.md").read_text()
