"""Tests of formula expansion, of the errors of invalid fits, and of array expressions."""

import numpy as np
import pytest
from helpers import get_estimates, simulate_rating_study

import laytheory
from laytheory import InputError
from laytheory.utils.expressions import ArrayExpression


@pytest.fixture(scope="module")
def table():
    table = simulate_rating_study(np.random.default_rng(1))
    return table.assign(twice=2 * table["win"] + 1, one=1, lab="x", top=(table["happy"] == 9) * 1)


@pytest.mark.parametrize(
    ("right_side", "expected_terms"),
    [
        ("1", "Intercept"),
        ("win - 1", "win"),
        ("-1 + mood", "mood[calm] mood[tense] mood[wry]"),
        ("C(mood, 'wry')", "Intercept C(mood)[calm] C(mood)[tense]"),
        ("win:item + item", "Intercept item win:item"),
        ("win * item - win:item", "Intercept win item"),
        ("(win + item)^2", "Intercept win item win:item"),
        ("win + win + `win`", "Intercept win"),
        ("win:mood", "Intercept win:mood[calm] win:mood[tense] win:mood[wry]"),
    ],
)
def test_term_expansion_matches_r(table, right_side, expected_terms):
    assert [
        term for _, term in get_estimates(laytheory.fit(table, f"happy ~ {right_side}"))
    ] == expected_terms.split()


def test_fixed_effects_fit_equals_least_squares(table):
    x = np.column_stack([np.ones(len(table)), np.sqrt(table["win"]), table["mood"] == "tense"])
    fit = laytheory.fit(table, "happy ~ sqrt(win) + I(mood == 'tense')")
    assert fit.fits[0].slopes == pytest.approx(np.linalg.lstsq(x, table["happy"])[0])
    assert fit.fits[0].coefficients.df == pytest.approx(len(table) - 3)


def test_missing_rating_affects_only_its_response(table):
    incomplete_table = table.assign(sad=table["sad"].where(table.index > 20))
    joint_fit = laytheory.fit(incomplete_table, "happy + sad ~ win + (1 | rater)")
    separate_estimates = get_estimates(laytheory.fit(table, "happy ~ win + (1 | rater)"))
    separate_estimates |= get_estimates(laytheory.fit(table[21:], "sad ~ win + (1 | rater)"))
    assert (joint_fit.rows, get_estimates(joint_fit)) == (
        len(table),
        pytest.approx(separate_estimates),
    )


@pytest.mark.parametrize("options", [{}, {"family": "ordinal", "scale": "1..9"}])
def test_zero_variance_fit_equals_pooled_fit(table, options):
    replicated_table = table.iloc[np.tile(range(30), 8)].assign(rater=np.repeat(range(8), 30))
    fit = laytheory.fit(replicated_table, "happy ~ win + (1 | rater)", **options)
    pooled = laytheory.fit(replicated_table, "happy ~ win", **options)
    assert get_estimates(fit, "se") == pytest.approx(get_estimates(pooled, "se"), rel=1e-4)
    assert "is at 0" in fit.notes[-1]


ORDINAL_OPTIONS = {"family": "ordinal", "scale": "1..9"}


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("happy ~ win + twice", {}, "twice: the term is collinear with Intercept, win"),
        ("happy ~ one", {}, "one: the term is always 1"),
        ("happy ~ lab", {}, "lab: the predictor is always 'x'"),
        ("one ~ win", {}, "every rating is 1"),
        ("twice ~ win", {}, "determine the response exactly"),
        ("happy ~ win + (1 | lab)", {}, "only one group"),
        ("happy ~ win + (1 | rater:item)", {}, "cannot be distinguished from noise"),
        ("happy ~ mood + (1 | mood)", {}, "confounded with the fixed terms"),
        ("happy ~ (1 | rater) + (1 | rater:lab)", {}, "make the same groups"),
        ("item ~ win + (1 | item)", {}, "never varies within one item"),
        ("I(item + win) ~ win + (1 | item)", {}, "together fix the ratings exactly"),
        ("happy ~ win", {"where": "row < 4"}, "3 rows are too few"),
        ("happy ~ win", {"where": "win < 0"}, "no rows are left"),
        ("happy ~ log(item)", {}, r"row 1: log\(item\): -inf is not finite"),
        ("happy ~ sqrt(mood)", {}, "uses text where it needs a number"),
        ("mood ~ win", {}, "is not a number. Map it to one with `labels`"),
        ("mood ~ win", {"labels": {"calm": 1}}, "along with every other word in its column"),
        ("happy ~ wn", {}, "unknown column 'wn'. Did you mean 'win'"),
        ("happy ~ win mood", {}, "unexpected token 'mood'"),
        ("happy ~ win + 1 | rater", {}, "cannot be read"),
        ("happy ~ happy", {}, "both sides"),
        ("happy", {}, "no ~"),
        ("happy ~ (1 | rater) + (0 + mood | rater)", {}, r"overlap.*write \(x \|\| rater\)"),
        ("happy ~ open('f')", {}, "unknown function 'open'"),
        ("happy ~ np.log(win)", {}, "unknown function 'np.log'"),
        ("happy ~ I(win.__class__)", {}, "unknown column"),
        ("happy ~ I(9**9**9 + win)", {}, "inf is not finite"),
        ("happy ~ a*b*c*d*e*f*g*h*i*j*k*l*m*n*o*p", {}, "over 200 terms"),
        ("happy ~ rater * C(item) * mood", {}, "past 500 coefficients"),
        ("happy ~ win", {"scale": "1..7"}, r"row \d+: happy: [89] is off the scale 1..7"),
        ("happy ~ win", {"scale": "9-1"}, "is not a scale"),
        ("happy ~ win", {"family": "ordinal"}, "requires `scale`"),
        ("happy ~ win", {"family": "ordinl"}, "Did you mean 'ordinal'"),
        ("happy ~ win", {"weights": "w"}, "unknown option 'weights'"),
        ("I(happy / 2 + 1) ~ win", ORDINAL_OPTIONS, "is no level of 1..9"),
        ("happy ~ win + top", ORDINAL_OPTIONS, "top separates the ratings completely"),
        ("happy ~ top + (1 | rater)", ORDINAL_OPTIONS | {"link": "probit"}, "top separates"),
        ("happy ~ I(happy * 2) + (1 | rater)", ORDINAL_OPTIONS, "determine the response exactly"),
        ("top ~ I(happy + win / 200)", ORDINAL_OPTIONS | {"scale": "0..1"}, "separates"),
        ("I(item + 1) ~ win + (1 | item)", ORDINAL_OPTIONS, "never varies within one item"),
        ("happy ~ (win | rater)", {"method": "bayes"}, "Use method='reml'"),
        ("happy ~ (1|rater) + (1|item) + (1|mood)", {"method": "bayes"}, "Use method='reml'"),
        ("happy ~ win", {"method": "bayes", "priors": {"wn": "normal(0, 1)"}}, "mean 'win'"),
        ("happy ~ win", {"method": "bayes", "priors": {"win": "normal(0)"}}, "not like normal"),
        ("happy ~ I(rater == 'r1') + (1 | rater)", {"bootstrap": 50}, "from only one rater"),
    ],
)
def test_invalid_or_degenerate_fit_raises_input_error(table, formula, options, message):
    with pytest.raises(InputError, match=message):
        laytheory.fit(table, formula, **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 < x <= 3 and not t == 'b'", [False, False, True]),
        ("t in ['a', 'c'] or missing(t)", [True, False, True]),
        ("max(x, 2) ** 2 if x != 2 else -`odd name`", [4, -7, 9]),
        ("key_resp.rt + (x > 1)", [0.5, 1.5, 1.5]),
    ],
)
def test_expression_evaluates_to_expected_values(text, expected):
    values = {"x": np.array([1.0, 2, 3]), "t": np.array(["a", "b", None]), "odd name": 7}
    assert ArrayExpression(text)(values | {"key_resp.rt": 0.5}).tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "x[0]",
        "(lambda: 1)()",
        "[x for x in y]",
        "f'{x}'",
        "x = 1",
        "x is y",
        "-" * 1999 + "1",
    ],
    ids=range(8),
)
def test_unsupported_expression_syntax_raises_input_error(text):
    with pytest.raises(InputError):
        ArrayExpression(text)
