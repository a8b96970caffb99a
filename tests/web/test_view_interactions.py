"""The Wheel, Game and Agents views label results correctly and handle each click once."""

import pytest
from helpers import EXAMPLE_WHEEL, REPOSITORY_ROOT, build_lottery_scenario
from playwright.sync_api import expect

import laytheory

DISPLAY_TOLERANCE = 0.00501
THREE_AGENT_WORLD = """
state: {coins: 0}
turns: [Ann, Bob, Cy]
actions:
  Ann: {give: {set: {coins: 1}}, keep: {set: {coins: 0}}}
  Bob: {nod: {}}
  Cy: {shrug: {}}
minds:
  Ann: {agent: Ann, horizon: 1, believes: {Bob: Bob, Cy: Cy}, goals: {thrift: {value: -coins}}}
  Bob: {agent: Bob, horizon: 1, goals: {wealth: {value: coins}}}
  Cy: {agent: Cy, horizon: 1, goals: {wealth: {value: coins}}}
"""


def build_world_upload(text):
    return {"name": "mine.yaml", "mimeType": "text/yaml", "buffer": text.encode()}


def test_plan_uses_cues_and_displays_each_goal(explorer):
    explorer.open_view("wheel").select_radio("Which prize would help?")
    explorer["Another emotion"].select_option("surprise")
    explorer.click_buttons("Add")
    scenario = build_lottery_scenario([{"said": "dang"}], won=100, landed_at=0.8)
    plan_request = {
        "goal": {"contentment": 1, "surprise": 1},
        "options": {"won": EXAMPLE_WHEEL["prizes"]},
    }
    best = laytheory.plan(scenario, plan=plan_request).best
    displayed = list(map(float, explorer.get_table_rows("Options")[0][1:4]))
    expected = [best.emotions["surprise"], best.emotions["contentment"], best.expected]
    assert displayed == pytest.approx(expected, abs=DISPLAY_TOLERANCE)
    repeated_prize_mean = laytheory.predict(scenario)["contentment"]
    assert f"contentment {repeated_prize_mean:.2f}" in explorer.get_text(".repeated")


def test_plan_offers_only_pots_within_slider_range(explorer):
    explorer.open_view("game").click_buttons("Make them feel guilty")
    for key, expected_pots in [("End", {"$50,000"}), ("Home", {"$10"})]:
        explorer["Pot"].press(key)
        options = explorer.get_numeric_column("Options")
        assert {
            option_label.removeprefix("a pot of ")
            for option_label in options
            if "pot" in option_label
        } == expected_pots


def test_outcome_selection_survives_edits_and_shows_motives(explorer):
    explorer.open_view("game").click_buttons("The thief")
    situation = {"game": "split-or-steal", "pot": 10_000, "player": "steal", "opponent": "split"}
    money_weight = laytheory.explain(theory="game", situation=situation).mind["money"].after
    assert explorer.get_numeric_column("Motives", 2)["wants money"] == pytest.approx(
        money_weight, abs=DISPLAY_TOLERANCE
    )

    explorer.click_buttons("Edit this game", "Add a row", "Remove the player's action 1")
    selected_outcome = explorer.page.locator(".payoffs [aria-pressed=true]")
    expect(selected_outcome).to_have_accessible_name("steal against split: $10,000 and $0")
    explorer.click_buttons("Add a row")
    expect(explorer["The player's action 3"]).to_have_value("action 4")
    explorer.click_buttons("Remove the player's action 1")
    expect(selected_outcome).to_have_count(0)
    assert "Click what happened" in explorer.get_text(".empty")


def test_terminal_move_yields_single_explanation(explorer, tmp_path):
    (path := tmp_path / "trust.yaml").write_text(
        "theory: game\ncues: [felt: {joy: 0.2}]\nsituation:\n  game:\n    first: player\n"
        "    player: {actions: [leave, trust], payoffs: [[5, 5], [9, 0]]}\n"
        "    opponent: {actions: [share, grab], payoffs: [[5, 5], [9, 18]]}\n"
    )
    explorer.open_view("game").import_file(path)
    assert "player picks leave" in explorer.get_numeric_column("Explanations")
    assert "opponent has no move" in explorer.get_numeric_column("Unknowns")


def test_click_after_typing_registers_and_text_never_overflows(explorer):
    action_name = "walk away with the whole pot"
    explorer.open_view("game").click_buttons("Edit this game")
    explorer["Player's payoff in row 1, column 1"].fill("1234567")
    explorer["The player's action 2"].fill(action_name)
    outcome = explorer.page.locator(".payoffs td > button").nth(3)
    outcome.click(delay=50)
    expect(outcome).to_have_attribute("aria-pressed", "true")
    assert explorer.find_overflowing_inputs(".card input") == []
    explorer["The player's action 2"].fill(f"{action_name}, and never look back at anybody at all")
    explorer.select_radio("What did each do?")
    assert "…" not in "".join(explorer.wait_until_idle().page.locator(".ytick").all_text_contents())

    explorer.open_view("wheel")["Prize 1"].fill("12500000")
    assert explorer.find_overflowing_inputs("[type=number]") == []
    label_radii = explorer.page.locator(".spinner text").evaluate_all(
        """labels => labels.flatMap(it => {
            const {x, width} = it.getBBox(), to = it.transform.baseVal.consolidate()?.matrix;
            return [x, x + width].map(end => new DOMPoint(end, 0).matrixTransform(to));
        }).map(({x, y}) => Math.hypot(x, y))"""
    )
    assert max(label_radii) < 100  # The wheel's radius is 100.


def test_expression_cue_stays_bound_to_character(explorer):
    explorer.open_view("agents").expand_section("Edit the world")
    explorer.upload_files(build_world_upload(THREE_AGENT_WORLD)).click_buttons("give", "joy")
    assert "Bob shows joy" in explorer.get_numeric_column("Beliefs")
    explorer["Watching"].select_option("Cy")
    assert list(explorer.get_numeric_column("Beliefs")) == ["at the start", "Ann: give"]
    explorer["Watching"].select_option("Bob")
    explorer["Seen by"].select_option("Cy")
    assert list(explorer.get_numeric_column("Beliefs")) == ["at the start", "Ann: give"]
    explorer["Seen by"].select_option("Ann")
    assert "Bob shows joy" in explorer.get_numeric_column("Beliefs")


def test_double_click_plays_once_and_long_history_collapses(explorer):
    explorer.open_view("agents").expand_section("Edit the world")
    explorer.upload_files(build_world_upload(THREE_AGENT_WORLD)).page.get_by_role(
        "button", name="give"
    ).hover()
    # The delay lets the next mover's button appear under the pointer.
    for click_count in (1, 2):
        explorer.page.mouse.down(click_count=click_count)
        explorer.page.mouse.up(click_count=click_count)
        explorer.wait_until_idle()
    assert list(explorer.get_numeric_column("Beliefs")) == ["at the start", "Ann: give"]

    explorer.click_buttons(*["nod", "joy", "shrug", "joy", "give", "joy"] * 3)
    assert list(explorer.get_numeric_column("Beliefs"))[1] == "… 3 steps later"
    explorer["Show every step"].check()
    assert len(explorer.get_table_rows("Beliefs")) == 20


def test_world_error_marks_line_and_retry_uses_edits(explorer):
    explorer.open_view("agents").expand_section("Edit the world")
    text = explorer["The world file"].input_value()
    explorer["The world file"].fill(text.replace("horizon: 4", "horizn: 4"))
    explorer.click_buttons("Use this world")
    line_number = text[: text.index("horizon: 4")].count("\n") + 1
    assert f"line {line_number}:" in explorer.get_text("[role=alert]")
    assert explorer.get_text(".gutter .faulty") == str(line_number)
    explorer["The world file"].fill(text)
    explorer.click_buttons("Try again")
    assert "To buyer" in explorer.get_text(".headline")


def test_minimum_clarity_expression_favors_its_emotion(explorer):
    emotion_table = "appraisal: {emotions: {glad: now > 0, glum: now <= 0}}"
    explorer.open_view("agents").expand_section("Edit the world")
    explorer.upload_files(build_world_upload(THREE_AGENT_WORLD + emotion_table)).click_buttons(
        "give", "glum"
    )
    explorer["How clearly"].press("Home")
    scores = explorer.export_scenario()[1]["scenario"]["cues"][0]["looks"]
    assert scores["glum"] > scores["glad"]


def test_tavern_feelings_match_library_scene(explorer):
    explorer.open_view("agents").click_buttons("A shove in the tavern", "pockets the purse")
    for actor, button_name in [("Finn", "Let Finn choose"), ("Mara", "counts the takings")]:
        explorer["Who acts"].select_option(actor)
        explorer.click_buttons(button_name)

    scene = laytheory.Scene(REPOSITORY_ROOT / "examples/tavern.world.yaml")
    for action in ["shove_Finn", "pocket"]:
        scene.act(action, agent="player")
    scene.act(scene.decide("Finn").action, agent="Finn")
    scene.act("count", agent="Mara")
    feelings_by_agent = {
        agent: directed_feelings
        for agent, _, directed_feelings, _ in explorer.get_table_rows("Feelings")
    }
    for agent in ["Finn", "Wren", "Mara"]:
        anger = scene.portrait(agent)["toward"]["player"]["anger"]
        assert f"player: anger {anger:.2f}" in feelings_by_agent[agent]
    assert feelings_by_agent["Osk"] == ""
    assert "feels anger toward player" in explorer.get_text(".headline")
    assert explorer.export_scenario()[1]["scene"].everyone() == scene.everyone()
