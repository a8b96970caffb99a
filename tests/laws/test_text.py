"""Laws 28 and 29: markup has no effect, emoji do, and missing or foreign text is rejected."""

import json
import math
import tomllib
from pathlib import Path

import emoji
import pandas as pd
import polars as pl
import pytest

import laytheory
from laytheory import InputError
from laytheory.text.language_check import detect_foreign_language
from laytheory.text.reader import READER_NAMES, prepare_story

SENTENCES = {
    language: lines.strip().splitlines()
    for language, lines in tomllib.loads(
        Path(__file__).with_name("languages.toml").read_text("utf-8")
    ).items()
}
UNFORMATTED_TEXT = "I didn't get the job."
GERMAN_TEXT = "Mein Hund ist gestern gestorben."
MISSING_VALUES = [
    "",
    " ",
    "N/A",
    "n/a",
    "NA",
    "NaN",
    "None",
    "null",
    "<NA>",
    "-",
    "[deleted]",
    "-99",
    "#VALUE!",
    "'N/A'",
    "Not answered",
    None,
]
WHEEL_SCENARIO = {
    "theory": "lottery",
    "situation": {"prizes": [25, 60], "chances": [0.5, 0.5], "won": 60},
}


def predict_top_emotions(stories, reader):
    scenarios = [{"situation": {"story": story, "reader": reader}} for story in stories]
    return laytheory.predict(scenarios, theory="event").to_frame().idxmax(axis=1).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "<p>I didn&#39;t get the job.</p>",
        "&lt;p&gt;I didn&amp;#39;t get the job.&lt;/p&gt;",
        "<style>p{a:b}</style><!-- yay --><div class=x>I did<b>n't</b> get<br/>the job.</div>",
        f'<div style="{"color: red; " * 300}">I didn&rsquo;t&nbsp;get the job.</div>',
        "I **didn't** get [the job](https://example.com/happy 'Joy').",
        "# I didn't get the `job`",
        "> - I _didn't_ get the job. ![party](https://example.com/a.png)",
        "[b]I didn't[/b] get [url=https://example.com]the job[/url].",
        "I didn't get <https://example.com|the job>.",
        "<@U024BE7LH> I didn't get the job[^1].",
        "I didn\u2019t get\u200b the job.",
        "I didn't get the job. https://example.com/a_b_c?x=1&y=2",
        "I didn't get the job: www.example.co.uk",
        "I didn't get the job (https://example.org/a).",
        "example.com/a I didn't get the job https://example.com/b https://example.com/c",
    ],
    ids=lambda text: text[:40],
)
def test_markup_and_links_are_removed(text):
    assert prepare_story(text) == UNFORMATTED_TEXT


@pytest.mark.parametrize("marks", ["''", "\u2018\u2019", "“”", "„“", "«»", ("« ", " »"), "「」"])
def test_quotation_marks_are_normalized(marks):
    assert (
        prepare_story(f"He said {marks[0]}you're out{marks[1]} today.")
        == 'He said "you\'re out" today.'
    )


@pytest.mark.parametrize(
    "text",
    [
        "If a < b and c > d, I lose.",
        "If a<b and c>d, I lose.",
        "I failed <sigh> again.",
        "5 * 3 is 15, and 5*3*2 is 30.",
        "F*ck this sh*t, f*** that.",
        "2020. What a year.",
        ">5 people came in <3 hours.",
        "R&D cut my cash&notes at AT&T.",
        "I lost my_file_name in C:\\Users at 10:30:45 (plan B).",
        "I ordered from Amazon.com and it broke.so sad.",
        "'Cause I lost my parents' house in the '90s.",
        "My Nike™ shoes [sic] broke at ~3am.",
    ],
)
def test_text_that_resembles_markup_is_unchanged(text):
    assert prepare_story(text) == text


@pytest.mark.parametrize(
    ("text", "equivalent"),
    [
        ("*sigh* I failed", "Sigh I failed"),
        ("I <3 my job", "I love my job"),
        ("I miss her &lt;3", "I miss her ❤️"),
        ("My 🐶 died", "My dog died"),
        ("Done 👍🏿", "Done 👍"),
        ("Done :+1::skin-tone-3:", "Done 👍"),
        ("Done 🤦🏽‍♀️", "Done 🤦"),
        ("Done :sob: :sob:", "Done 😭"),
        ('Done <img class="emoji" alt="😭" src="a.png">', "Done 😭"),
        ("<p>Done :-(</p>", "Done 🙁"),
        (">:( they lied", "THEY LIED 😠"),
        ("-_- again -_-", "Again 😑"),
    ],
)
def test_equivalent_spellings_preprocess_identically(text, equivalent):
    assert prepare_story(text) == prepare_story(equivalent)


def test_all_emoji_are_replaced_with_words():
    for sequence, properties in emoji.EMOJI_DATA.items():
        if properties["status"] == emoji.STATUS["fully_qualified"] and sequence[0] not in "©®™":
            assert not emoji.emoji_count(prepare_story(f"Look {sequence}")), properties["en"]


@pytest.mark.parametrize("reader", READER_NAMES)
def test_emoji_determine_top_emotion(pretrained_models, reader):
    symbols_by_emotion = {
        "sadness": ["😭", "😢", "💔", "😞", ":(", ":cry:"],
        "joy": ["🎉", "😀", "🥳", "😂", "🙌🏾", ":D"],
        "anger": ["😡", "🤬", "😤", ">:("],
        "fear": ["😱", "😟"],
        "disgust": ["🤮"],
        "surprise": ["😲"],
        "relief": ["😮‍💨"],
        "shame": ["😳"],
        "boredom": ["🥱"],
    }
    for emotion, symbols in symbols_by_emotion.items():
        stories = [prefix + symbol for symbol in symbols for prefix in ("", "Got my results ")]
        assert predict_top_emotions(stories, reader) == [emotion] * len(stories)
    assert predict_top_emotions(["My dog died ❤️"], reader) == ["sadness"]


@pytest.mark.parametrize("kind", ["text", "said"])
def test_cues_read_markup_and_emoji(pretrained_models, kind):
    def predict_means(text):
        return laytheory.predict(WHEEL_SCENARIO, cues=[{kind: text, "reader": "light"}]).means

    assert predict_means("<p>I didn&#39;t get the job.</p>") == predict_means(UNFORMATTED_TEXT)
    assert predict_means("😭")["sadness"] > predict_means("🎉")["sadness"]
    assert predict_means("wow 😡")["anger"] > predict_means("wow 🎉")["anger"]


def test_rated_utterance_is_recognized_inside_markup():
    actual, expected = (
        laytheory.predict(WHEEL_SCENARIO, cues=[{"said": utterance}])
        for utterance in ("<b>Dang!</b>", "dang")
    )
    assert (actual.means, actual.notes) == (expected.means, expected.notes)


def test_english_text_passes_language_check():
    names = [
        "Wojciech Szczęsny",
        "Nguyễn Thị Hương",
        "José María Fernández",
        "Siobhán",
        "Владимир",
        "田中太郎",
    ]
    templates = ["{} is sad", "{} died.", "I miss {}", "Thanks {}!", "{} hit me", "{} texted"]
    templates += ["{} faild agian", "{} wasnt invted", "thnaks {}", "{} dissapointed evryone"]
    templates += ["{} felt schadenfreude", "{} had déjà vu", "{} is my fiancé"]
    texts = [template.format(name) for name in names for template in templates]
    texts += [*map(str.lower, texts), *map(str.upper, texts), *SENTENCES["English"]]
    texts += ["Nkechi dumpd Kwabena", "Éva faild agian"]
    assert list(filter(detect_foreign_language, texts)) == []


def test_foreign_languages_are_detected_and_identified():
    pairs = [
        (language, detect_foreign_language(text))
        for language, texts in SENTENCES.items()
        if language != "English"
        for text in texts
    ]
    assert sum(detected is not None for _, detected in pairs) >= 0.95 * len(pairs)
    assert sum(language == detected for language, detected in pairs) >= 0.9 * len(pairs)


@pytest.mark.parametrize("text", [GERMAN_TEXT, f"<p>{GERMAN_TEXT}</p> 😭", GERMAN_TEXT.upper()])
def test_foreign_story_or_cue_raises_input_error(text):
    for options in (
        {"situation": {"story": text}},
        {"cues": [{"text": text}]},
        {"cues": [{"said": text}]},
    ):
        with pytest.raises(InputError, match="in German, and only English"):
            laytheory.predict(theory="event", **options)


@pytest.mark.parametrize("story", [*MISSING_VALUES, math.nan])
def test_missing_story_raises_only_without_other_evidence(story):
    with pytest.raises(InputError, match="story"):
        laytheory.predict(theory="event", situation={"story": story})
    for situation, cues in (({"effort": 5}, []), ({}, [{"felt": {"fear": 1}}])):
        expected = laytheory.predict(theory="event", situation=situation, cues=cues)
        actual = laytheory.predict(
            theory="event", situation=situation | {"story": story}, cues=cues
        )
        assert actual.means == expected.means
        assert "story had no effect: it is missing." in actual.notes


@pytest.mark.parametrize("column", ["story", "text", "said"])
@pytest.mark.parametrize("verb", ["predict", "explain", "plan"])
def test_rows_with_missing_or_foreign_text_are_unanswered(tmp_path, verb, column):
    texts = [*MISSING_VALUES, "<p></p>", GERMAN_TEXT, "N/A"]
    efforts = [None] * (len(texts) - 1) + [5]
    table = pd.DataFrame({"id": range(len(texts)), column: texts, "effort": efforts})
    table.to_csv(tmp_path / "in.csv", index=False)
    defaults = {"theory": "event", "plan": {"goal": {"joy": 1}} if verb == "plan" else {}}
    summary = laytheory.tabulate(verb, tmp_path / "in.csv", tmp_path / "out.csv", defaults)
    assert f"1 of {len(texts)} rows were answered" in str(summary)
    output = pd.read_csv(tmp_path / "out.csv")
    result_column = {"predict": "joy", "explain": "posterior", "plan": "expected"}[verb]
    assert set(output.dropna(subset=result_column)["id"]) == {len(texts) - 1}
    assert "German" in output["error"][len(texts) - 2]

    results = getattr(laytheory, verb)(
        table.set_index("id").rename(lambda index: f"r{index}"), **defaults
    )
    assert list(results.errors) == list(range(len(texts) - 1))
    frame = results.to_frame()
    assert list(frame.index.unique()) == [f"r{index}" for index in range(len(texts))]
    assert set(frame.dropna(how="all").index) == {f"r{len(texts) - 1}"}


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
def test_unanswered_rows_are_nan_in_all_output_formats(frame_type):
    results = laytheory.predict(
        frame_type({"story": [None, GERMAN_TEXT, None], "effort": [None, 1, 5]})
    )
    assert math.isnan(results[0]["joy"])
    assert "1 of 3 rows were answered" in str(results)
    assert "German" in json.loads(results.to_json())[1]["error"]
    assert results[1:].to_frame()["joy"].isna().tolist() == [True, False]
    assert results[:2].to_frame()["joy"].isna().all()
    assert results.plot().axes


def test_non_text_error_in_data_frame_names_row():
    with pytest.raises(InputError, match="item 3 > situation > effort"):
        laytheory.predict(
            pd.DataFrame({"story": [None, GERMAN_TEXT, None], "effort": [None, 1, 9]})
        )


@pytest.mark.parametrize("text", ["N/A", GERMAN_TEXT])
def test_rows_after_many_unanswered_rows_are_processed(tmp_path, text):
    table = pd.DataFrame({"story": [text] * 120 + [None], "effort": [None] * 120 + [5]})
    table.to_csv(tmp_path / "in.csv", index=False)
    summary = laytheory.tabulate("predict", tmp_path / "in.csv", tmp_path / "out.csv")
    assert (summary.rows, summary.failed) == (121, 120)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_blank_rows_in_single_column_table_are_counted(tmp_path, suffix):
    path = tmp_path / f"in.{suffix}"
    table = pl.DataFrame({"story": ["N/A", None, "", GERMAN_TEXT]})
    getattr(table, f"write_{suffix.replace('xlsx', 'excel')}")(path)
    summary = laytheory.tabulate("predict", path, tmp_path / "out.csv")
    assert (summary.rows, summary.failed) == (4, 4)


def test_blank_cell_uses_default_story(pretrained_models):
    default_situation = {"story": UNFORMATTED_TEXT, "reader": "light"}
    results = laytheory.predict(
        pd.DataFrame({"story": ["None", "I won."]}), situation=default_situation
    )
    assert results[0].means == pytest.approx(
        laytheory.predict(theory="event", situation=default_situation).means, abs=0.01
    )


def test_perceive_strips_markup_and_rejects_foreign_text(pretrained_models):
    def perceive_emotions(text):
        return laytheory.perceive(text=text, model="light").to_data()[0]["people"][0]["emotions"]

    assert perceive_emotions("<p>I didn&#39;t get the job.</p>") == perceive_emotions(
        UNFORMATTED_TEXT
    )
    with pytest.raises(InputError, match="German"):
        perceive_emotions(GERMAN_TEXT)
    assert perceive_emotions("😭") == perceive_emotions(":sob:") != perceive_emotions("🎉")
