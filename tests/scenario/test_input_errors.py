"""Tests that invalid input raises one error that gives its location and the fix."""

import pytest
from helpers import build_lottery_scenario

import laytheory
from laytheory import InputError

NAN = float("nan")
LARGE_ONE_OF = {"one_of": list(range(300))}


def build_plan_scenario(goal=None, options=None):
    return build_lottery_scenario() | {
        "plan": {"goal": goal or {"happy": 1}, "options": options or {"won": [25]}}
    }


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (
            build_lottery_scenario(chances=[0.5, 0.3, 0.3]),
            "situation > chances: the probabilities sum to 1.1, not 1",
        ),
        (build_lottery_scenario(chances=[0.3] * 3), "sum to 0.9"),
        (build_lottery_scenario(chances=[0.99, 0, 1e-6]), "sum to 0.990001"),
        (build_lottery_scenario(chances=[0.5, 0.5]), "2 chances for 3 prizes"),
        (
            build_lottery_scenario(chances=[1.2, -0.2, 0]),
            "chances > item 2: -0.2 must be between 0",
        ),
        (
            build_lottery_scenario(won=70),
            "situation > won: 70 is not on the wheel. The prizes are 25, 60, 100",
        ),
        (build_lottery_scenario(won=100, chances=[0.5, 0.5, 0]), "won: 100 has chance 0"),
        (build_lottery_scenario(won=NAN), "won: nan is not a finite number"),
        (build_lottery_scenario(won=None), "won: the value is empty"),
        (build_lottery_scenario(won=True), "won: True is not a number"),
        (build_lottery_scenario(prizes=[1, NAN, 3]), "prizes > item 2: nan"),
        (build_lottery_scenario(prizes="25, 60"), "prizes: expected a list"),
        (build_lottery_scenario(prizes=[], chances=[]), "prizes: the value is empty"),
        (build_lottery_scenario(landed_at=1.5), "landed_at: 1.5 must be between 0 and 1"),
        (build_lottery_scenario(wno=25), "unknown key 'wno'. Did you mean 'won'"),
        ({"theory": "lottery", "situation": {"prize": [1]}}, "Did you mean 'prizes'"),
        ({"theory": "lottery"}, "situation > prizes: the key 'prizes' is missing"),
        (build_lottery_scenario() | {"cue": []}, "Did you mean 'cues'"),
        (
            build_lottery_scenario() | {"theory": "lotery"},
            "theory: unknown theory 'lotery'. Did you mean 'lottery'",
        ),
        (build_lottery_scenario() | {"theory": ["lottery"]}, "theory: unknown theory"),
        (build_lottery_scenario() | {"mind": {"greed": 1}}, "^mind: unknown key"),
        (build_lottery_scenario(preset="papers"), "preset: should be 'paper'"),
        (
            build_lottery_scenario(won={"one_of": [25, 70]}),
            "won > one_of > item 2: 70 cannot happen",
        ),
        (
            build_lottery_scenario(won={"one_of": [25, 60], "p": [1]}),
            "won > p: there are 1 chances for 2",
        ),
        (
            build_lottery_scenario(won={"one_of": [25, 60], "p": [0.6, 0.6]}),
            "won > p: the probabilities sum to 1.2",
        ),
        (build_lottery_scenario(won={"one_of": [100]}, chances=[0.5, 0.5, 0]), "probability zero"),
        (build_lottery_scenario(prizes={25, 60, 100}), "a set has no order"),
        (
            build_lottery_scenario(won=25, one_of=[{"won": 60}]),
            "won: won is given both beside one_of and inside",
        ),
        (
            build_lottery_scenario(won=25, prizes={"one_of": [[1, 2, 3]]}),
            r"This is for {'prizes': \[1, 2, 3\]}",
        ),
        (
            build_lottery_scenario([{"looks": {"happy": "90%", "sad": 10}}]),
            "only some of these percentages",
        ),
        (
            {"theory": "lottery", "situation": {"one_of": [dict.fromkeys("ab", LARGE_ONE_OF)] * 2}},
            "over 100,000",
        ),
        (build_lottery_scenario([{"said": "?!"}]), "cues > item 1 > said: .*awesome, cool, damn"),
        (build_lottery_scenario([{"sayd": "oh"}]), "unknown cue 'sayd'. Did you mean 'said'"),
        (build_lottery_scenario(["wow"]), "expected a cue such as"),
        (build_lottery_scenario([{"said": "oh", "felt": {"sad": 1}}]), "share one entry"),
        (
            build_lottery_scenario([{"said": "oh"}, {"reliability": 0.5}]),
            r"item 2: the entry {'reliability': 0\.5} names no cue",
        ),
        (
            build_lottery_scenario([{"said": "oh", "reliability": 2}]),
            "reliability: 2 must be between 0 and 1",
        ),
        (
            build_lottery_scenario([{"face": {"valence": 3, "arousal": 0}}]),
            "valence: 3 must be between -1 and 1",
        ),
        (build_lottery_scenario([{"face": {"valence": 0, "arosal": 0}}]), "Did you mean 'arousal'"),
        (
            build_lottery_scenario([{"felt": {"happy": 10}}]),
            "felt > happy: 10 is off the scale. Rate from 1 to 9",
        ),
        (
            build_lottery_scenario([{"felt": {"hapy": 5}}]),
            "unknown emotion 'hapy'. Did you mean 'happy'",
        ),
        (
            build_lottery_scenario([{"felt": {"happy": 5, "joy": 6}}]),
            "happy and joy are one emotion",
        ),
        (build_lottery_scenario([{"felt": {"guilt": 5}}]), "the theory has none of guilt"),
        (
            build_lottery_scenario([{"looks": {"happy": 1}, "base": {"happy": 0}}]),
            "base: no score is above 0",
        ),
        (build_lottery_scenario([{"looks": {"happy": 250}}]), "250 is too large"),
        (
            build_lottery_scenario([{"looks": {"happy": 1}, "base": {"sad": 1}}]),
            "base: happy has a score",
        ),
        (
            [build_lottery_scenario(), build_lottery_scenario([], "paper", won=1)],
            "^item 2 > situation > won",
        ),
    ],
)
def test_predict_rejects_invalid_scenario(scenario, message):
    with pytest.raises(InputError, match=message):
        laytheory.predict(scenario)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (build_lottery_scenario(), "plan: the key 'plan' is missing"),
        (build_plan_scenario(goal={"guilt": 1}), "plan > goal > guilt: unknown emotion"),
        (build_plan_scenario(goal={"happy": 0}), "every weight is 0"),
        (
            build_plan_scenario(options={"won": [25, 70]}),
            "plan > options > won: 70 is not on the wheel",
        ),
        (build_plan_scenario(options={"won": 25}), "plan > options > won: expected a list"),
        (build_plan_scenario(options={"won": []}), "there are 0 options"),
        (
            build_plan_scenario(options=dict.fromkeys("abcdef", range(100))),
            "1,000,000,000,000 options",
        ),
    ],
)
def test_plan_rejects_invalid_request(scenario, message):
    with pytest.raises(InputError, match=message):
        laytheory.plan(scenario)


YAML_ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the document is empty"),
        (b"just words", "expected a scenario"),
        (b"theory: lottery\nsituation:\n\twon: 3", "line 3: the document is not valid YAML"),
        (b"theory: lottery\ntheory: game", 'line 2: .*duplicate key "theory"'),
        (b'{"theory": "lottery",\n"theory": "game"}', "line 2: .*duplicate key"),
        (b"theory: caf\xe9", "not UTF-8"),
        (b"theory: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (b"theory: 2020-13-45", "cannot be read"),
        (b"theory: lottery\nsituation:\n  prizes: [1]\n  chances: [1]\n  won: .nan", "line 5"),
        (rb'{"theory": "\ud83d"}', "half of a character"),
        (b"theory: lottery\ncues:\n  - said: oh\n  - said: ?!", "line 4: .*said: .*awesome"),
        (b"&loop [*loop]", "alias contains itself"),
        pytest.param(YAML_ALIAS_BOMB.encode(), "expands to over", id="aliases"),
        pytest.param(b"[" * 100_000, "nests more than", id="nesting"),
    ],
)
def test_invalid_file_error_includes_file_name(content, message, tmp_path):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.yaml.*{message}"):
        laytheory.predict(tmp_path / "bad.yaml")
