"""Parsing of an endpoint's reply, which must be unambiguous or raise an error."""

import pytest

from laytheory.llm.structured_output import AmbiguousReplyError
from laytheory.perception.questions import Question, score_reply
from laytheory.text.labels import resolve_label

LABEL_SETS = [("happy", "sad"), ("sad", "happy"), ("angry", "happy", "calm", "sad")]
ANALYSIS_CHANNEL = "<|channel|>analysis<|message|>Maybe happy.<|end|>"


def parse_reply(reply, names):
    scores = score_reply(reply, Question(tuple(map(resolve_label, names))))
    if scores is None:
        return None
    return {name: score for name, score in zip(names, scores, strict=True) if score > 0}


@pytest.mark.parametrize(
    "reply",
    [
        '{"labels": ["sad"]}',
        '{"reason": "She was happy.", "labels": ["Sad"], "confidence": 0.9}',
        '{"rejected": ["happy"], "emotion": "sad"}',
        '{"happy": false, "sad": true}',
        "{'happy': False, 'sad': True}",
        '```json\n{"emotions": {"happy": 0.1, "sad": 0.9}}\n```',
        '{"scores": {"happy": "10%", "sad": "90%"}}',
        '[{"label": "happy", "score": 1e-3}, {"label": "sad", "score": 0.8}]',
        "happy: 0\nsad: 9",
        "- **Happy**: 2/10\n- **Sad**: 8/10",
        "happy=no, sad=yes",
        "happy -> no\nsad -> yes",
        '{"labels": ["happy", "sad"], "scores": [0.1, 0.9]}',
        "Happy (5%), sad (95%)",
        "| happy | 1 |\n| sad | 7 |",
        f"{ANALYSIS_CHANNEL}<|start|>assistant<|channel|>final<|message|>sad<|return|>",
        f'{ANALYSIS_CHANNEL}<|channel|>final <|constrain|>JSON<|message|>{{"labels": ["sad"]}}',
        "analysisMaybe happy.assistantfinalsad",
        "<|channel>thought\nhappy?<channel|>sad",
        '<reasoning>{"labels": ["happy"]}</reasoning><answer>sad</answer>',
        "She could be happy.\n**Final answer:** sad",
        "She is far from happy. She is sad.",
    ],
)
def test_selected_label_is_independent_of_mention_order(reply):
    for names in LABEL_SETS:
        assert parse_reply(reply, names) == {"sad": 2}


@pytest.mark.parametrize(
    "reply",
    [
        "happy or sad",
        "happy/sad",
        "happy: low\nsad: high",
        "happy: 1\nsad: 2",
        "happy: 5\nsad: 5",
        "happy: 0",
        "happy: 2\nsad: very",
        "happy\n0\nsad\n9",
        "happy\nno\nsad\nyes",
        "happy -> low\nsad -> high",
        '{"labels": ["happy", "sad"], "scores": [0.9]}',
        "happy,sad\n0,9",
        "Happy? No.",
        "Happy is unlikely.",
        "Happy does not fit.",
        "[ ] happy\n[x] sad",
        "happy \N{CROSS MARK} sad \N{WHITE HEAVY CHECK MARK}",
        "She was happy until the call.",
        "She was happy, and now she feels sadness.",
        "The options include happy. Her dog died, so sad.",
        '{"happy": "low", "sad": "high"}',
        '{"happy": NaN, "sad": 1}',
        '{"happy": true, "happy": false}',
        '{"labels": ["happy"]} {"labels": ["sad"]}',
        '{"labels": ["happy"], "happy": false, "sad": true}',
        '[["happy", 0], ["sad", 9]]',
        "angry, happy, calm, sad",
    ],
)
def test_ambiguous_reply_raises_error(reply):
    with pytest.raises(AmbiguousReplyError):
        parse_reply(reply, LABEL_SETS[-1])


@pytest.mark.parametrize(
    "reply",
    [
        ANALYSIS_CHANNEL,
        '{"happy": false}',
        '{"labels": []}',
        '{"emotion": "happy", "present": false}',
        '{"label": "happy", "score": 0}',
        '{"reason": "happy"}',
        "happy: no",
        "[" * 5000,
    ],
    ids=lambda reply: reply[:40],
)
def test_reply_without_selected_label_returns_none(reply):
    assert parse_reply(reply, LABEL_SETS[0]) is None


def test_evidence_follows_rank_and_ties_are_equal():
    names = LABEL_SETS[-1]
    assert parse_reply('{"labels": ["sad", "angry"]}', names) == {"sad": 2, "angry": 1}
    assert parse_reply("angry: 6, happy: 1, sad: 9", names) == {"sad": 2, "angry": 1}
    assert parse_reply('{"angry": true, "sad": true}', names) == {"sad": 2, "angry": 2}
