"""The Event view shows the same results as the library."""

import pytest
from playwright.sync_api import expect

import laytheory

DISPLAY_TOLERANCE = 0.00501


def build_event_scenario(**situation):
    return {"theory": "event", "situation": situation}


def matches_means(explorer, prediction):
    return explorer.get_numeric_column("Mean ratings") == pytest.approx(
        prediction.means, abs=DISPLAY_TOLERANCE
    )


def test_sliders_support_every_verb_without_text_extra(explorer):
    explorer.open_view("event").click_buttons("Remove breach of norms")
    assert 'pip install ".[text]"' in explorer.get_text(".command")
    explorer["own control"].fill("1")
    scenario = build_event_scenario(unpleasantness=5, others_responsibility=5, own_control=1)
    expected = laytheory.predict(scenario)
    assert matches_means(explorer, expected)
    assert expected.reasons[0].text in explorer.get_text(".reasons")
    inferred_text = f"≈{expected.appraisals['suddenness']:.1f}"
    expect(explorer["suddenness"]).to_have_attribute("aria-valuetext", inferred_text)

    explorer.select_radio("How must they see it?")
    expected_appraisal = laytheory.explain(scenario, cues=[{"felt": {"anger": 1}}]).means[
        "violates_norms"
    ]
    displayed = explorer.get_numeric_column("Appraisals", 2)["breach of norms"]
    assert displayed == pytest.approx(expected_appraisal.posterior, abs=DISPLAY_TOLERANCE)

    explorer.select_radio("What would change it?")
    best = laytheory.plan(scenario, plan={"goal": {"anger": -1}}).best
    assert float(explorer.get_table_rows("Options")[0][1]) == pytest.approx(
        -best.expected, abs=DISPLAY_TOLERANCE
    )

    explorer.select_radio("How do they feel?")
    explorer.select_radio("Mixed feelings")
    assert matches_means(explorer, laytheory.predict(scenario, readout="ratings"))


def test_story_is_read_on_submit_and_persists(explorer, pretrained_models, server_factory):
    story = "I passed the exam that I had failed <b>twice</b>."
    with server_factory() as server:
        explorer.open_view("event", server).click_buttons("A story")
        assert "fetches the reader" in explorer.get_text(".empty")
        # The appraisals of this example must not affect the story.
        explorer.click_buttons("Someone else's fault")
        explorer["Reader"].select_option("light (130 MB)")
        explorer["The story"].fill(story)
        explorer.click_buttons("Their own fault")
        explorer.reload_page()["Event"].select_option(f"your own: {story[:30]}")
        explorer["The story"].press("Enter")
        assert matches_means(
            explorer, laytheory.predict(build_event_scenario(story=story, reader="light"))
        )
