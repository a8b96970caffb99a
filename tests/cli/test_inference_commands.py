import json

import pytest
from helpers import REPOSITORY_ROOT, build_lottery_scenario, predict_lottery

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"


def test_predict_json_flag_prints_only_json(run_command):
    process = run_command("predict", EXAMPLES_DIRECTORY / "wheel.yaml", "--json")
    assert (process.returncode, process.stderr) == (0, "")
    actual, expected = json.loads(process.stdout), predict_lottery([{"said": "dang"}], won=100)
    assert actual["levels"] == list(range(1, 10))
    assert actual["emotions"]["happiness"] == {
        "mean": expected["happiness"],
        "probabilities": expected.probabilities[0].tolist(),
    }
    assert (actual["appraisals"]["amount"], actual["notes"], actual["conflict"]) == (100, [], True)


def test_scenario_list_on_stdin_returns_result_list(run_command):
    scenarios = json.dumps(
        [build_lottery_scenario([{"said": word}]) for word in ("awesome", "damn")]
    )
    win_result, loss_result = json.loads(
        run_command("explain", "-", "--json", stdin=scenarios).stdout
    )
    assert win_result["explanations"][2]["values"] == {"won": 100}
    assert (
        win_result["explanations"][2]["posterior"]
        > 0.2
        > loss_result["explanations"][2]["posterior"]
    )


@pytest.mark.parametrize(
    ("verb", "example", "expected_text"),
    [
        ("predict", "wheel", "happiness"),
        ("explain", "hidden-spin", "won: 100"),
        ("predict", "chicken", "annoyance"),
        ("explain", "who-stole", "wants to seem generous"),
        ("plan", "guilt", "player: steal"),
        ("plan", "consolation", "prizes: [0, 10, 40]"),
    ],
)
def test_inference_commands_print_and_plot(run_command, tmp_path, verb, example, expected_text):
    process = run_command(verb, EXAMPLES_DIRECTORY / f"{example}.yaml", "--plot", "out.svg")
    assert expected_text in process.stdout
    assert "<svg" in (tmp_path / "out.svg").read_text(encoding="utf-8")


def test_ascii_stdout_preserves_numbers(run_command):
    process = run_command("predict", EXAMPLES_DIRECTORY / "wheel.yaml", PYTHONIOENCODING="ascii")
    assert (process.returncode, "47.75" in process.stdout, "?" in process.stdout) == (
        0,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "-"], "standard input, line 1: situation > won: 70 is not on the wheel"),
        (["explain", "absent.yaml"], "absent.yaml: cannot read it"),
        (["replicate", "ong2016"], "Did you mean 'ong2015'"),
        (["replicate", "ong2015", "--data", "."], "has no wheel/expt1data.csv"),
    ],
)
def test_input_error_exits_2_with_one_line(run_command, arguments, message):
    process = run_command(*arguments, "--json", stdin=json.dumps(build_lottery_scenario(won=70)))
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (2, "", 1)
    assert message in process.stderr
