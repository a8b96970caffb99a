"""Tests of readouts that are fitted to a theory's appraisals."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from helpers import REPOSITORY_ROOT

import laytheory
from laytheory import Appraisal, InputError
from laytheory.core.lexicon import GAME_EMOTIONS
from laytheory.datasets.split_or_steal import GameData
from laytheory.stats.metrics import compute_concordance

CHICKEN_GAME = {
    "player": {"actions": ["swerve", "straight"], "payoffs": [[0, -1], [1, -10]]},
    "opponent": {"actions": ["swerve", "straight"], "payoffs": [[0, 1], [-1, -10]]},
}
FORMULA = "glee + dread ~ gain + unexpectedness + tired + (1 | rater)"


def simulate_ratings(situations, theory, appraisal, rng):
    """Simulate ratings that depend on one appraisal and on `tired`, which is in no theory."""
    predictions = laytheory.predict(
        [{"situation": situation} for situation in situations], theory=theory
    )
    x = np.array([prediction.appraisals[appraisal] for prediction in predictions])
    x, tired = (x - x.mean()) / x.std(), rng.integers(2, size=len(x))
    noise = rng.normal(0, 0.4, (2, len(x)))
    ratings = {"glee": 4 + x - tired + noise[0], "dread": 4 - x + noise[1]}
    ratings = {name: values.round().clip(1, 7) for name, values in ratings.items()}
    return pd.DataFrame(situations).assign(rater=np.arange(len(x)) % 12, tired=tired, **ratings)


@pytest.fixture(scope="module")
def game_ratings():
    plays = itertools.product([10, 1000], ["swerve", "straight"], ["swerve", "straight"])
    keys = ["game", "pot", "player", "opponent"]
    situations = [dict(zip(keys, (CHICKEN_GAME, *play), strict=True)) for play in plays] * 25
    return simulate_ratings(situations, "game", "gain", np.random.default_rng(0)).drop(
        columns="game"
    )


@pytest.fixture(scope="module")
def game_fit(game_ratings):
    return laytheory.fit(
        game_ratings, FORMULA, scale="1..7", theory="game", situation={"game": CHICKEN_GAME}
    )


def test_saved_game_theory_supports_predict_explain_plan(game_fit, game_ratings, tmp_path):
    game_fit.save(path := tmp_path / "chicken.json")
    situation = {"pot": 1000, "tired": 0, "player": "straight"}
    prediction = laytheory.predict(theory=path, situation=situation | {"opponent": "swerve"})
    rows = game_ratings.query(
        "pot == 1000 and tired == 0 and player == 'straight' and opponent == 'swerve'"
    )
    assert prediction["glee"] == pytest.approx(rows["glee"].mean(), abs=0.3)
    assert prediction.glossary.appraisal("gain").definition.startswith("Their payoff")

    explanation = laytheory.explain(theory=path, situation=situation, cues=[{"felt": {"dread": 6}}])
    assert explanation.best.values == {"opponent": "straight"}
    built_in_explanation = laytheory.explain(
        theory="game", situation={"game": CHICKEN_GAME, "pot": 1000, "player": "straight"}
    )
    assert [candidate.prior for candidate in explanation.explanations] == [
        candidate.prior for candidate in built_in_explanation.explanations
    ]

    request = {"goal": {"glee": 1}, "options": {"opponent": ["straight", "swerve"]}}
    assert laytheory.plan(
        theory=path, situation=situation, plan=request
    ).best.expected == pytest.approx(prediction["glee"])
    other_game = {"game": "dictator", "pot": 50, "player": "keep", "tired": 0}
    assert laytheory.predict(theory=path, situation=other_game)["glee"] > 4


def test_version_2_theory_matches_recorded_means():
    situation = {"pot": 100, "tired": 0, "player": "straight"}
    prediction = laytheory.predict(
        theory=REPOSITORY_ROOT / "tests/saved/theory-2.json", situation=situation
    )
    assert prediction.means == pytest.approx({"glee": 5.273354, "dread": 2.827401})


def test_explicit_appraisals_replace_or_override_game(game_fit):
    situation = {"pot": 10, "tired": 1, "player": "swerve", "opponent": "straight"}
    from_game = laytheory.predict(theory=game_fit, situation=situation)
    batch = [from_game.appraisals, {"pot": 10, "tired": 1}, situation, situation | {"gain": 0.5}]
    direct, _, repeated, overridden = laytheory.predict(
        [{"situation": inputs} for inputs in batch], theory=game_fit
    )
    assert direct.means == pytest.approx(from_game.means)
    assert repeated.means == pytest.approx(from_game.means)
    assert overridden.appraisals == from_game.appraisals | {"gain": 0.5}
    with pytest.raises(InputError, match="item 2 > situation > player: unknown action 'fly'"):
        laytheory.predict(
            [{"situation": inputs} for inputs in [batch[0], situation | {"player": "fly"}]],
            theory=game_fit,
        )


def test_fit_command_infers_theory_from_columns(game_ratings, game_fit, run_command, tmp_path):
    game_ratings.assign(game=json.dumps(CHICKEN_GAME)).to_csv(tmp_path / "games.csv", index=False)
    completed = run_command("fit", "games.csv", "--formula", FORMULA, "--json")
    assert "Appraisals are from the game theory" in completed.stdout
    estimates = [row["estimate"] for row in json.loads(completed.stdout)["coefficients"]]
    assert estimates == pytest.approx([row["estimate"] for row in game_fit.to_records()])


def test_wheel_column_layouts_give_same_posterior(rng):
    wheels = [
        {"prizes": prizes, "chances": [0.5, 0.3, 0.2], "won": won}
        for prizes in ([0, 20, 90], [10, 50, 60], [5, 70, 100])
        for won in prizes
    ]
    table = simulate_ratings(wheels * 15, "lottery", "prediction_error", rng)
    wide_table = table.drop(columns=["prizes", "chances"])
    for name in ("prize", "chance"):
        wide_table[[f"{name}{suffix}" for suffix in "123"]] = table[f"{name}s"].tolist()
    wheel_columns = {"prizes": ["prize1", "prize2", "prize3"], "won": "won"}
    wheel_columns["chances"] = ["chance1", "chance2", "chance3"]
    text_table = table.astype({"prizes": str, "chances": str})
    situation, posteriors = {"prizes": [0, 20, 90], "chances": [0.5, 0.3, 0.2]}, []
    for data, options in [
        (table, {}),
        (text_table, {}),
        (wide_table, {}),
        (wide_table, {"wheel": wheel_columns}),
    ]:
        fit = laytheory.fit(data, "glee ~ prediction_error", scale="1..7", **options)
        explanation = laytheory.explain(
            theory=fit, situation=situation, cues=[{"felt": {"glee": 6}}]
        )
        assert explanation.best.values == {"won": 90}
        posteriors.append(explanation.best.posterior)
    assert posteriors == pytest.approx([posteriors[0]] * 4)
    means = laytheory.predict(wide_table[:3].drop(columns="glee"), theory=fit).to_frame()["glee"]
    assert means.is_monotonic_increasing


def test_fit_drops_missing_outcomes_and_locates_errors(game_ratings):
    def fit_games(table, formula="glee ~ gain"):
        return laytheory.fit(table, formula, theory="game", situation={"game": CHICKEN_GAME})

    partial_fit = fit_games(
        game_ratings.assign(opponent=game_ratings["opponent"].where(game_ratings.index >= 7))
    )
    assert partial_fit.rows == len(game_ratings) - 7
    with pytest.raises(InputError, match="no row specifies opponent"):
        fit_games(game_ratings.rename(columns={"opponent": "partner"}))
    with pytest.raises(InputError, match=r"row \d+: player: unknown action 'brake'"):
        fit_games(
            game_ratings.assign(
                player=game_ratings["player"].where(game_ratings.index != 9, "brake")
            )
        )
    with pytest.raises(InputError, match="gain: the name is both a column and an appraisal"):
        fit_games(game_ratings.assign(gain=1))


def test_custom_appraiser_fits_but_cannot_be_saved(tmp_path):
    @laytheory.appraiser(Appraisal("success", "success"))
    def appraise_exam(score: float):
        return {"success": np.tanh((score - 60) / 20)}

    fit = laytheory.fit(
        REPOSITORY_ROOT / "examples/exams.csv",
        "pride ~ success",
        scale="1..7",
        theory=appraise_exam,
    )
    low, high = (
        laytheory.predict(theory=fit, situation={"score": score})["pride"] for score in (30, 90)
    )
    assert high > low + 2
    with pytest.raises(InputError, match="cannot be saved"):
        fit.save(tmp_path / "exam.json")


def test_fitted_readout_predicts_held_out_experiment(data_directory):
    def to_table(trials):
        moves = np.array(["split", "steal"])
        return pd.DataFrame(trials.levels, columns=GAME_EMOTIONS).assign(
            game="split-or-steal",
            pot=trials.pots,
            player=moves[trials.outcomes // 2],
            opponent=moves[trials.outcomes % 2],
        )

    data, keys = GameData(data_directory), ["game", "pot", "player", "opponent"]
    formula = f"{' + '.join(GAME_EMOTIONS)} ~ shortfall + wrongdoing + disadvantage + stake"
    fit = laytheory.fit(to_table(data.exp7), formula, scale="0..48", family="ordinal")
    cells = to_table(data.exp11).groupby(keys, as_index=False).mean()
    predicted = laytheory.predict(cells[keys], theory=fit).to_frame()
    assert compute_concordance(predicted.to_numpy(), cells[list(GAME_EMOTIONS)].to_numpy()) >= 0.93
