"""In a real browser, each view shows the same results as the library."""

import math
import shutil

import numpy as np
import pytest
from helpers import EXAMPLE_WHEEL, REPOSITORY_ROOT, build_lottery_scenario
from playwright.sync_api import expect
from pytest import approx  # noqa: PT013

import laytheory

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"
# Each tolerance is half of the last displayed digit.
DISPLAY_TOLERANCE, PROBABILITY_TOLERANCE = 0.00501, 0.000501
MARKUP = "<img src=x onerror=alert(1)><b>&amp;"


def get_appraisals_by_label(prediction):
    return {
        prediction.glossary.appraisal(name).label: value
        for name, value in prediction.appraisals.items()
    }


def get_posteriors(explanation):
    return [candidate.posterior for candidate in explanation.explanations]


def matches_means(explorer, prediction):
    return explorer.get_numeric_column("Mean ratings") == approx(
        prediction.means, abs=DISPLAY_TOLERANCE
    )


def matches_posteriors(explorer, explanation):
    displayed = list(explorer.get_numeric_column("Explanations", 2).values())
    return displayed == approx(get_posteriors(explanation), abs=PROBABILITY_TOLERANCE)


def matches_options(explorer, plan):
    probabilities = [option.probability for option in plan.options]
    return explorer.get_trace_data("The options") == [approx(probabilities, abs=1e-6)]


def matches_exports(explorer, verb, result):
    path, namespace = explorer.export_scenario()
    return verb(path).to_data() == verb(namespace["scenario"]).to_data() == result.to_data()


def test_wheel_prediction_matches_library(explorer):
    explorer.open_view("wheel")
    assert matches_means(
        explorer,
        laytheory.predict(build_lottery_scenario([{"said": "dang"}], won=100, landed_at=0.8)),
    )
    assert "disagree" in explorer.get_text(".headline")

    explorer["Prize 2"].fill("500")
    explorer["Size of slice 1"].fill("25")
    explorer.click_buttons("Add a slice")
    box, mouse = explorer["The pointer"].bounding_box(), explorer.page.mouse
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    mouse.move(x, y - 80)
    mouse.down()
    mouse.move(x + 80 * math.sin(math.tau * 0.39), y - 80 * math.cos(math.tau * 0.39), steps=5)
    mouse.up()
    explorer["They say"].select_option("“wow”")
    explorer["We see their face"].check()
    explorer["Pleasant"].fill("0.4")

    landed_at = explorer.export_scenario()[1]["scenario"]["situation"]["landed_at"]
    assert landed_at == approx(0.4, abs=0.01)
    wheel = {"prizes": [25, 500, 100, 0], "chances": [0.25, 0.35, 0.2, 0.2], "won": 500}
    cues = [{"said": "wow"}, {"face": {"valence": 0.4, "arousal": 0.5}}]
    for preset, model_label in [(None, "Default model"), ("paper", "Paper's model")]:
        explorer.select_radio(model_label)
        expected = laytheory.predict(
            build_lottery_scenario(cues, preset, **wheel, landed_at=landed_at)
        )
        assert matches_means(explorer, expected)
        plotted_values = explorer.get_trace_data("The ratings of anger", "y")
        expected_probabilities = [
            source.probabilities[2] for source in [expected, *expected.sources]
        ]
        assert np.array(plotted_values) == approx(np.array(expected_probabilities))
        assert explorer.get_numeric_column("Appraisals") == approx(
            get_appraisals_by_label(expected), rel=1e-3
        )
        assert explorer.get_notes() == expected.notes != []
    assert matches_exports(explorer, laytheory.predict, expected)


def test_wheel_explanation_and_plan_match_library(explorer):
    explorer.open_view("wheel").click_buttons("Guess the prize", "Remove surprise")
    explorer["happiness"].fill("3")
    explorer["Another emotion"].select_option("disappointment")
    explorer.click_buttons("Add")
    explorer["Judge as people do"].check()
    felt_cues = [{"felt": {"happiness": 3, "disappointment": 9}}]
    expected = laytheory.explain(build_lottery_scenario(felt_cues), judge="human")
    assert matches_posteriors(explorer, expected)
    assert "they won $25" in explorer.get_text(".headline")
    assert matches_exports(explorer, laytheory.explain, expected)

    explorer.select_radio("Which prize would help?")
    plan_request = {"goal": {"contentment": 1}, "options": {"won": EXAMPLE_WHEEL["prizes"]}}
    assert matches_options(
        explorer, laytheory.plan(build_lottery_scenario(landed_at=0.8), plan=plan_request)
    )
    explorer.click_buttons("Remove contentment")
    assert "Add an emotion to the goal" in explorer.get_text(".empty")


def test_built_in_game_matches_library(explorer):
    explorer.open_view("game")["Game"].select_option("ultimatum")
    explorer["The player is the"].select_option("proposer")
    explorer["Pot"].fill("6")
    explorer.click_buttons("unfair against accept: $90 and $10")
    game = {"game": "ultimatum", "role": "proposer", "pot": 100}
    scenario = {"theory": "game", "situation": game | {"player": "unfair", "opponent": "accept"}}
    explorer.select_radio("Paper's model")
    assert "fitted to split-or-steal" in explorer.get_text("[role=alert]")
    explorer.select_radio("Default model")
    expected = laytheory.predict(scenario)
    assert matches_means(explorer, expected)
    sorted_means = sorted(expected.means.values(), reverse=True)
    assert explorer.get_trace_data("The 20 emotions") == [approx(sorted_means, abs=1e-6)]
    assert explorer.get_numeric_column("Appraisals") == approx(
        get_appraisals_by_label(expected), rel=1e-3, abs=1e-9
    )
    assert explorer.get_notes() == expected.notes != []

    explorer.select_radio("What did each do?")
    felt_cues = [{"felt": {"guilt": 0.8, "joy": 0.7}}]
    assert matches_posteriors(
        explorer, laytheory.explain(theory="game", situation=game, cues=felt_cues)
    )

    explorer.select_radio("What would change it?")
    explorer["joy"].fill("-0.5")
    options = {"player": ["fair", "low", "unfair"], "opponent": ["accept", "reject"]}
    plan_request = {"goal": {"joy": -0.5}, "options": options | {"pot": [10, 100, 1000]}}
    expected = laytheory.plan(scenario, plan=plan_request | {"change": "one"})
    assert matches_options(explorer, expected)
    assert "opponent picks reject" in explorer.get_text(".headline")
    assert matches_exports(explorer, laytheory.plan, expected)


def test_custom_game_matches_library_and_escapes_names(explorer):
    explorer.open_view("game").click_buttons("Edit this game", "Add a row", "Add a column")
    explorer.click_buttons("Remove the opponent's action 1")
    explorer["Player's payoff in row 3, column 2"].fill("700")
    explorer["First to move"].select_option("the player")
    name_input = explorer["The player's action 2"]
    name_input.fill("split")
    name_input.press("Enter")
    assert "two actions have the same name" in explorer.get_text("[role=alert]")
    name_input.fill(MARKUP)
    name_input.press("Enter")

    actions, replies = ["split", MARKUP, "action 3"], ["steal", "action 3"]
    game = {
        "player": {"actions": actions, "payoffs": [[0, 0], [0, 0], [0, 700]]},
        "opponent": {"actions": replies, "payoffs": [[10_000, 0], [0, 0], [0, 0]]},
        "first": "player",
    }
    explorer.click_buttons("split against action 3: $0 and $0")
    situation = {"game": game, "player": "split", "opponent": "action 3"}
    expected = laytheory.predict(theory="game", situation=situation)
    assert matches_means(explorer, expected)
    assert matches_exports(explorer, laytheory.predict, expected)

    explorer.select_radio("What would change it?")
    assert f"player picks {MARKUP}" in explorer.get_numeric_column("Options")
    assert f"player picks {MARKUP}" in explorer.page.locator(".ytick").all_text_contents()
    expect(explorer.page.locator("main img, main b")).to_have_count(0)


def build_looks_cues(emotion, clarity=0.9, other_score=0.025):
    base_scores = dict.fromkeys(["joy", "sadness", "anger", "fear", "neutral"], other_score)
    return [{"looks": base_scores | {emotion: clarity}}]


def build_agents_scenario(world_name, observer, *history, **options):
    situation = {"world": EXAMPLES_DIRECTORY / f"{world_name}.world.yaml", "observer": observer}
    return {"theory": "agents", "situation": situation | {"history": history}, **options}


def test_negotiation_beliefs_update_after_each_step(explorer):
    explorer.open_view("agents").click_buttons("Start again", "offer 50", "anger", "refuse")
    offer_turn, refuse_turn = {"buyer": "offer 50"}, {"seller": "refuse"}
    offer_with_anger = offer_turn | {"cues": build_looks_cues("anger")}
    scenarios = [
        build_agents_scenario("negotiation", "buyer", *history)
        for history in [[], [offer_turn], [offer_with_anger], [offer_with_anger, refuse_turn]]
    ]
    explanations = laytheory.explain(scenarios)
    plotted_values = np.transpose(explorer.get_trace_data("What buyer believes"))
    assert plotted_values == approx(np.array(list(map(get_posteriors, explanations))))
    assert all(reason.text in explorer.get_text(".reasons") for reason in explanations[-1].reasons)
    assert laytheory.decide(scenarios[-1]).why in explorer["What buyer would do next"].inner_text()
    assert matches_exports(explorer, laytheory.explain, explanations[-1])

    explorer.click_buttons("offer 90", "accept")
    assert "The world has ended" in explorer.wait_until_idle()["What happens"].inner_text()


def test_firing_scenario_matches_library_under_both_presets(explorer):
    explorer.open_view("agents")["World"].select_option("boss-worker")
    assert (
        explorer.get_notes()
        == laytheory.explain(build_agents_scenario("boss-worker", "boss")).notes
        != []
    )
    explorer.click_buttons("fire", "See that job is out (30.0%)", "fear")
    explorer["How clearly"].fill("0.6")
    fire_turn = {"boss": "fire", "then": {"job": "out"}}
    for model_label, options in [
        ("Default model", {"cues": build_looks_cues("fear", 0.6, 0.1)}),
        ("Paper's model", {"cues": [{"looks": {"fear": 1}}], "preset": "paper"}),
    ]:
        explorer.select_radio(model_label)
        scenario = build_agents_scenario("boss-worker", "boss", fire_turn, **options)
        displayed = explorer.get_numeric_column("Beliefs")["worker shows fear"]
        assert displayed == approx(
            get_posteriors(laytheory.explain(scenario))[0], abs=PROBABILITY_TOLERANCE
        )
        assert matches_means(explorer, laytheory.predict(scenario))


def test_custom_world_reports_errors_and_escapes_names(explorer):
    explorer.open_view("agents").page.get_by_text("Edit the world").click()
    text = explorer["The world file"].input_value()
    explorer["The world file"].fill(text.replace("horizon: 4", "horizn: 4"))
    explorer.click_buttons("Use this world")
    assert "Did you mean 'horizon'?" in explorer.get_text("[role=alert]")
    for name in ["refuse:", "limit80:"]:
        text = text.replace(name, f"'{MARKUP}':")
    explorer.upload_files({"name": "mine.yaml", "mimeType": "text/yaml", "buffer": text.encode()})
    explorer.click_buttons("offer 70", "anger", MARKUP)
    assert MARKUP in explorer.get_text(".headline")
    assert f"seller: {MARKUP}" in explorer.page.locator(".ytick").all_text_contents()
    expect(explorer.page.locator("main img, main b")).to_have_count(0)


def matches_coefficients(explorer, fit):
    displayed = [list(map(float, row[2:6])) for row in explorer.get_table_rows("Coefficients")]
    expected = fit.to_frame()[["estimate", "se", "low", "high"]].to_numpy()
    return np.array(displayed) == approx(expected, rel=1e-3)


def test_uploaded_ratings_fit_and_inference_match_library(explorer, tmp_path):
    path = tmp_path / "exams.csv"
    path.write_bytes((EXAMPLES_DIRECTORY / "exams.csv").read_bytes())
    explorer.open_view("data").upload_files(path)
    assert "Read 168 rows from exams.csv." in explorer["What was understood"].inner_text()
    formula = "pride + disappointment ~ score + hopes + (1 | rater)"
    expect(explorer["Formula"]).to_have_value(formula)
    explorer.click_buttons("Fit")
    for model_label, fit_options in [
        ("Bayesian", {"method": "bayes"}),
        ("Ordinal", {"family": "ordinal"}),
        ("Default", {}),
    ]:
        explorer.select_radio(model_label)
        fit = laytheory.fit(path, formula, scale="1..7", **fit_options)
        assert matches_coefficients(explorer, fit)

    explorer["score"].press("End")
    explorer["hopes"].select_option("high")
    situation = {"score": 95, "hopes": "high"}
    expected = laytheory.predict(theory=fit, situation=situation)
    assert matches_means(explorer, expected)
    saved_theory_prediction = laytheory.predict(
        theory=explorer.download_file("Download the theory"), situation=situation
    )
    exported_path, namespace = explorer.export_scenario()
    for result in [
        saved_theory_prediction,
        laytheory.predict(exported_path),
        laytheory.predict(namespace["scenario"]),
    ]:
        assert result.means == approx(expected.means)

    scores = list(range(35, 96, 10))
    explorer.select_radio("What happened?")
    uncertain_situation, felt_cues = (
        situation | {"score": {"one_of": scores}},
        [{"felt": {"pride": 7}}],
    )
    assert matches_posteriors(
        explorer, laytheory.explain(theory=fit, situation=uncertain_situation, cues=felt_cues)
    )
    explorer.select_radio("What would change it?")
    options = {"score": scores, "hopes": ["high", "low"]}
    plan_request = {"goal": {"pride": 1}, "change": "one", "options": options}
    assert matches_options(
        explorer, laytheory.plan(theory=fit, situation=situation, plan=plan_request)
    )


def test_cp1252_rating_file_fits_and_escapes_names(explorer, tmp_path):
    path = tmp_path / "<b>é.csv"
    text = (
        (EXAMPLES_DIRECTORY / "exams.csv")
        .read_text()
        .replace("pride", MARKUP)
        .replace("low", "<i>é")
    )
    path.write_bytes(text.encode("cp1252"))
    explorer.open_view("data").upload_files(path)
    assert "<b>é.csv. Its text is Windows-1252." in explorer["What was understood"].inner_text()

    explorer.page.get_by_text("Reading options").click()
    explorer[f"Role of {MARKUP}"].select_option("emotion")
    explorer["Role of score"].select_option("not used")
    explorer["Keep rows where"].fill("score > 40")
    explorer["Keep rows where"].press("Enter")
    explorer.click_buttons("Fit")
    formula = f"`{MARKUP}` + disappointment ~ hopes + (1 | rater)"
    fit = laytheory.fit(path, formula, scale="1..7", where="score > 40")
    assert matches_coefficients(explorer, fit)
    assert matches_means(explorer, laytheory.predict(theory=fit, situation={"hopes": "high"}))
    assert explorer.export_scenario()[1]["theory"].to_records() == fit.to_records()
    assert MARKUP in explorer.download_file("Download the coefficients").read_text()
    expect(explorer.page.locator("main img, main b, main i")).to_have_count(0)


def test_participant_table_is_joined(explorer, tmp_path):
    participants_path = tmp_path / "people.csv"
    participants_path.write_text(
        "Who,Age\n" + "".join(f"p{index:02},{20 + index % 7}\n" for index in range(1, 25))
    )
    explorer.open_view("data").upload_files(EXAMPLES_DIRECTORY / "exams.csv")
    explorer.page.get_by_text("Reading options").click()
    explorer.click_buttons("Join a table")
    explorer["Drop the table to join"].set_input_files(participants_path)
    explorer["Join on"].fill("rater=Who")
    explorer["Join on"].press("Enter")
    explorer["Role of Age"].select_option("predictor")
    explorer.click_buttons("Fit")
    formula = "pride + disappointment ~ score + hopes + Age + (1 | rater)"
    fit = laytheory.fit(
        EXAMPLES_DIRECTORY / "exams.csv",
        formula,
        scale="1..7",
        join=participants_path,
        on="rater=Who",
    )
    assert matches_coefficients(explorer, fit)
    shutil.copy(EXAMPLES_DIRECTORY / "exams.csv", tmp_path)
    assert explorer.export_scenario()[1]["theory"].to_records() == fit.to_records()


def test_views_are_operable_by_keyboard(explorer):
    keyboard = explorer.open_view("wheel").page.keyboard

    def move_focus_to(target):
        for _ in range(40):
            keyboard.press("Tab")
            if target.evaluate("it => it === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    move_focus_to(explorer["The pointer"])
    for key in ["PageDown", "PageDown", "ArrowLeft", "ArrowLeft"]:
        keyboard.press(key)
    expect(explorer["The pointer"]).to_have_attribute("aria-valuetext", "on $60")
    move_focus_to(explorer["They say"])
    keyboard.press("ArrowDown")
    expected = laytheory.predict(
        build_lottery_scenario([{"said": "man"}], won=60, landed_at=0.29 / 0.35)
    )
    assert matches_means(explorer, expected)
    expect(explorer["They say"]).to_be_focused()

    move_focus_to(explorer.page.get_by_role("link", name="Agents"))
    keyboard.press("Enter")
    expect(explorer.page.get_by_role("heading", level=1)).to_be_focused()
    move_focus_to(explorer.wait_until_idle().page.get_by_role("button", name="refuse"))
    keyboard.press("Enter")
    explorer.wait_until_idle()
    keyboard.press("Space")
    assert list(explorer.get_numeric_column("Beliefs"))[-2:] == [
        "seller: refuse",
        "buyer: offer 50",
    ]


def test_every_view_is_accessible_at_mobile_width(explorer):
    explorer.page.set_viewport_size({"width": 360, "height": 740})
    for view, *button_names in [
        ["wheel"],
        ["event"],
        ["game", "Make them feel guilty", "Edit this game", "Add a column"],
        ["agents", "A shove in the tavern"],
        ["photo"],
        ["data", "Simulated ratings of exam results", "Fit"],
    ]:
        explorer.open_view(view).click_buttons(*button_names)
        assert explorer.find_accessibility_violations() == [], view
    expect(explorer.page.locator(".headline")).to_be_in_viewport()


def test_request_cancellation_and_connection_failure_are_reported(explorer):
    explorer.open_view("data").click_buttons("Simulated ratings of exam results")
    explorer.page.route("**/api/fit", lambda _: None)  # No response.
    explorer.click_buttons("Fit")
    expect(explorer.page.get_by_text("Fitting…")).to_be_visible()
    explorer.page.get_by_role("button", name="Stop").click()
    assert "Stopped" in explorer.get_text(".empty")

    explorer.page.route("**/api/fit", lambda route: route.abort())
    explorer.click_buttons("Try again")
    assert "The server does not answer" in explorer.get_text(".error")
    explorer.page.unroute_all(behavior="ignoreErrors")
    explorer.click_buttons("Try again")
    assert len(explorer.get_table_rows("Coefficients")) == 6


def test_photo_view_shows_install_command_without_extra(explorer, server):
    assert 'pip install ".[vision]"' in explorer.open_view("photo").get_text("main")
    response = server.post("perceive", data={"text": "glad"})
    assert (response.status_code, ".[vision]" in response.text) == (422, True)
