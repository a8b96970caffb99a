"""The HTTP API returns the same results as the command."""

import csv
import io
import json
import time
from contextlib import closing
from http.client import HTTPConnection

import pandas as pd
import psutil
import pytest
import requests
from helpers import REPOSITORY_ROOT, build_lottery_scenario

import laytheory
from laytheory.utils.documents import Document

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"
EXAMS_PATH = EXAMPLES_DIRECTORY / "exams.csv"
DEEPLY_NESTED_JSON = b'{"a": ' * 500 + b"1" + b"}" * 500
FORMULA = "pride + disappointment ~ score + hopes + (1 | rater)"


def load_inlined_scenario(file_name):
    scenario = Document(EXAMPLES_DIRECTORY / file_name).content
    if world := scenario["situation"].get("world"):
        scenario["situation"]["world"] = Document(EXAMPLES_DIRECTORY / world).content
    return scenario


@pytest.mark.parametrize(
    ("verb", "file_name"),
    [
        ("predict", "wheel.yaml"),
        ("predict", "chicken.yaml"),
        ("explain", "fired.yaml"),
        ("plan", "guilt.yaml"),
        ("decide", "negotiation.yaml"),
    ],
)
def test_inference_response_equals_cli_output(server, run_command, verb, file_name):
    stdout = run_command(
        verb, EXAMPLES_DIRECTORY / file_name, "--json", OPENBLAS_NUM_THREADS="1"
    ).stdout
    assert server.post(verb, load_inlined_scenario(file_name)).text == stdout.strip()


def test_api_accepts_scenario_lists_and_yaml(server):
    scenarios = [build_lottery_scenario(won=won) for won in (25, 60, 100)] * 500
    assert server.post("predict", scenarios).text == laytheory.predict(scenarios).to_json()
    path = EXAMPLES_DIRECTORY / "hidden-spin.yaml"
    assert server.post("explain", data=path.read_bytes()).text == laytheory.explain(path).to_json()


@pytest.mark.parametrize(
    ("scenario", "error_path"),
    [
        (build_lottery_scenario(won=7), ["situation", "won"]),
        ([build_lottery_scenario(), {"theory": "lotery"}], [1, "theory"]),
    ],
)
def test_input_error_message_matches_cli(server, run_command, scenario, error_path):
    response = server.post("predict", scenario)
    assert (response.status_code, response.json()["place"]) == (422, error_path)
    stderr = run_command("predict", "-", stdin=json.dumps(scenario)).stderr
    assert stderr == f"laytheory: standard input, line 1: {response.json()['error']}\n"


@pytest.mark.parametrize(
    ("endpoint_name", "body", "status", "message"),
    [
        ("predict", b"", 422, "the request: the document is empty."),
        (
            "predict",
            b"a: [1\nb: 2",
            422,
            "the request, line 2: the document is not valid YAML or JSON",
        ),
        ("predict", b"\xff\xfe\xfd", 422, "not UTF-8"),
        (
            "export",
            b'{"verbs": ["plan"], "scenario": %s}' % DEEPLY_NESTED_JSON,
            422,
            "nests more than",
        ),
        ("predict", b'"examples/wheel.yaml"', 422, "expected a scenario"),
        ("fit", b'{"formula": "a ~ b"}', 422, "must be a form"),
        ("predicts", b"{}", 404, "Did you mean 'predict'?"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_request_body_is_rejected(server, endpoint_name, body, status, message):
    response = server.post(endpoint_name, data=body)
    assert response.status_code == status
    assert message in response.json()["error"]


def test_fit_json_and_theory_match_cli(server, run_command, tmp_path):
    (tmp_path / "exams.csv").write_bytes(EXAMS_PATH.read_bytes())
    options = ["--scale", "1..7", "--where", "score > 40", "--rename", "hopes=aim"]
    formula = FORMULA.replace("hopes", "aim")
    process = run_command(
        "fit", "exams.csv", "--formula", formula, *options, "--json", "--out", "t.json"
    )
    fields = {"formula": formula, "scale": "1..7", "where": "score > 40"}
    fit_record = server.upload(
        "fit", EXAMS_PATH, **fields, rename='{"hopes": "aim"}', include="theory"
    ).json()
    theory = fit_record.pop("theory")
    assert fit_record == json.loads(process.stdout)
    scenario = {"situation": {"score": 90, "aim": "low"}}
    actual_ratings = server.post("predict", scenario | {"theory": theory}).json()["emotions"]
    expected_means = laytheory.predict(scenario, theory=tmp_path / "t.json").means
    assert {name: rating["mean"] for name, rating in actual_ratings.items()} == pytest.approx(
        expected_means
    )


@pytest.mark.parametrize(
    ("files", "fields", "message"),
    [
        (
            [EXAMS_PATH],
            {"formula": "prid ~ score"},
            "exams.csv: unknown column 'prid'. Did you mean",
        ),
        ([EXAMS_PATH], {"formula": FORMULA, "scale": "1..5"}, "exams.csv, row 3: pride: 6 is off"),
        ([EXAMS_PATH], {"formula": [FORMULA] * 2}, "formula is given twice"),
        ([EXAMS_PATH], {"formula": FORMULA, "rename": "a=b"}, "rename: Invalid JSON"),
        ([EXAMS_PATH], {"formula": FORMULA, "out": "t.json"}, "unknown key 'out'"),
        ([EXAMS_PATH], {"formula": FORMULA, "encoding": "\0"}, "encoding: String should match"),
        ([EXAMS_PATH, EXAMS_PATH], {"formula": FORMULA}, "a file is given twice"),
        (
            [("a.xlsx", b"x")],
            {"formula": FORMULA},
            "a.xlsx: the file cannot be read as a .xlsx file",
        ),
    ],
)
def test_invalid_fit_request_is_rejected(server, files, fields, message):
    response = server.upload("fit", *files, **fields)
    assert response.status_code == 422
    assert message in response.json()["error"]


def test_outline_infers_roles_and_omits_personal_data(server):
    rows = (
        f"p{index % 4};{index}@example.org;{'ab'[index % 2]};{index % 5},5;;;\n"
        for index in range(20)
    )
    text = "My study\nParticipant;e-mail;odd name;Happy;blank;twice;twice\n" + "".join(rows)
    response = server.upload("outline", ("study.csv", text))
    columns_by_term = {column["term"]: column for column in response.json()["columns"]}
    assert {term: column["role"] for term, column in columns_by_term.items()} == {
        "Participant": "rater",
        "`e-mail`": None,
        "`odd name`": "predictor",
        "Happy": "emotion",
        "blank": None,
    }
    assert (columns_by_term["Happy"]["range"], columns_by_term["`odd name`"]["values"]) == (
        [0.5, 4.5],
        ["a", "b"],
    )
    assert "example.org" not in response.text
    assert "p1" not in response.text


def test_outline_reports_text_in_numeric_column(server):
    text = EXAMS_PATH.read_text().replace("p01,85", "p01,about 85", 1)
    score_column = server.upload("outline", ("a.csv", text)).json()["columns"][1]
    assert (score_column["range"], score_column["role"]) == ([35, 95], "predictor")
    assert score_column["problem"].startswith("a.csv, row 3: score: 'about 85' is not a number")


def test_csv_export_escapes_formula_in_column_name(server):
    text = EXAMS_PATH.read_text().replace("pride", "=1+1")
    fit_record = server.upload(
        "fit", ("a.csv", text), formula="`=1+1` ~ score", include="csv"
    ).json()
    assert {row["response"] for row in csv.DictReader(io.StringIO(fit_record["csv"]))} == {"'=1+1"}


def test_export_quotes_arbitrary_strings(server, tmp_path, monkeypatch):
    special_strings = [
        "'''\"\"\"\nraise SystemExit #",
        "no",
        "1e3",
        "null",
        "2024-01-02",
        "a: b",
        "\u2028 é",
    ]
    payoff_table = {
        "actions": special_strings,
        "payoffs": [[index] * len(special_strings) for index in range(len(special_strings))],
    }
    scenario = {
        "theory": "game",
        "situation": {"game": {"player": payoff_table, "opponent": payoff_table}},
    }
    fit_call = {
        "files": special_strings[:1],
        "keywords": dict.fromkeys(special_strings, special_strings),
    }
    exports = server.post(
        "export", {"verbs": ["predict"], "scenario": scenario, "fit": fit_call}
    ).json()
    assert Document("exported", exports["yaml"].encode()).content == scenario

    monkeypatch.setattr(laytheory, "fit", lambda *files, **kwargs: (files, kwargs), raising=False)
    monkeypatch.setattr(laytheory, "predict", repr)
    namespace = {}
    exec(exports["python"], namespace)
    assert namespace["scenario"] == scenario | {
        "theory": ((special_strings[0],), fit_call["keywords"])
    }


def wait_until(condition):
    for _ in range(1200):
        if value := condition():
            return value
        time.sleep(0.05)
    return pytest.fail("it never happened")


def start_long_fit(server):
    """Start a long request, and return its connection and the busy worker process."""

    def measure_cpu_times():
        workers = psutil.Process(server.process.pid).children()
        return {worker: worker.cpu_times().user for worker in workers}

    fields = {"formula": "pride ~ score + (1 + score | rater)", "bootstrap": 100_000}
    files = {"file": ("exams.csv", EXAMS_PATH.read_bytes())}
    request = requests.Request("POST", server.url, data=fields, files=files).prepare()
    connection, initial_cpu_times = HTTPConnection("127.0.0.1", server.port), measure_cpu_times()
    connection.request("POST", "/api/fit", request.body, request.headers)
    (worker,) = wait_until(
        lambda: [
            child
            for child, cpu_time in measure_cpu_times().items()
            if cpu_time > initial_cpu_times.get(child, 0) + 0.3
        ]
    )
    return connection, worker


def test_long_fit_runs_concurrently_and_stops_on_disconnect(server):
    connection, worker = start_long_fit(server)
    with closing(connection):
        assert server.post("predict", build_lottery_scenario(won=25)).ok
        assert server.upload("fit", EXAMS_PATH, formula=FORMULA).ok
        assert worker.status() == psutil.STATUS_RUNNING
    wait_until(lambda: not worker.is_running())


def test_killed_worker_is_replaced(server):
    connection, worker = start_long_fit(server)
    with closing(connection):
        worker.kill()
        assert connection.getresponse().status == 503
    assert server.upload("fit", EXAMS_PATH, formula=FORMULA).json()["rows"] == 168


def test_serve_reports_port_in_use(server, run_command):
    process = run_command("serve", "--port", server.port)
    assert process.returncode == 2
    assert f"cannot listen on port {server.port}" in process.stderr


def test_serve_without_web_extra_prints_install_command(run_command, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['fastapi'] = None")
    process = run_command("serve", PYTHONPATH=str(tmp_path))
    assert (process.returncode, 'pip install ".[web]"' in process.stderr) == (2, True)


def test_predict_command_imports_no_server_modules(run_command):
    import_log = run_command(
        "predict", EXAMPLES_DIRECTORY / "wheel.yaml", PYTHONPROFILEIMPORTTIME="1"
    ).stderr
    assert "laytheory.cli.servers" in import_log
    assert not any(
        module_name in import_log for module_name in ["laytheory.web", "fastapi", "uvicorn"]
    )


def test_fit_returns_contrasts_and_html_report(server):
    fields = {"formula": FORMULA, "means": "hopes", "contrasts": '{"gap": "high - low"}'}
    fit_record = server.upload("fit", EXAMS_PATH, **fields, include="html").json()
    expected = laytheory.fit(EXAMS_PATH, FORMULA).means("hopes").contrasts()["estimate"]
    assert [row["estimate"] for row in fit_record["contrasts"]] == pytest.approx(expected.tolist())
    assert "data:image/png" in fit_record["html"]


def test_outline_returns_sheet_of_each_workbook(server, tmp_path):
    table = pd.read_csv(EXAMS_PATH)
    paths = [tmp_path / "first.xlsx", tmp_path / "second.xlsx"]
    for path in paths:
        with pd.ExcelWriter(path) as workbook:
            pilot = table[:20].drop(columns="disappointment")
            pilot.to_excel(workbook, sheet_name="pilot", index=False)
            table.to_excel(workbook, sheet_name=path.stem, index=False)
    sheets = server.upload("outline", *paths, EXAMS_PATH).json()["sheet"]
    assert sheets == ["first", "second", "none"]
    response = server.upload("fit", *paths, EXAMS_PATH, formula="pride ~ score", sheet=sheets)
    assert response.json()["rows"] == 3 * laytheory.fit(EXAMS_PATH, "pride ~ score").rows
