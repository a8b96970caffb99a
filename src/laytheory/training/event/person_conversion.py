"""Conversion of a first-person event to the third person, about a woman or a man."""

import re

_NAMES = {
    "woman": "Anna Maria Priya Keisha Emily Mei Fatima Sofia Grace Olga Hannah",
    "man": "David Carlos Raj Jamal Jack Wei Omar Luca Peter Ivan Samuel",
}
_PRONOUNS = {
    "woman": {"i": "she", "me": "her", "my": "her", "mine": "hers", "myself": "herself"},
    "man": {"i": "he", "me": "him", "my": "his", "mine": "his", "myself": "himself"},
}
_PLURALS = {"we": "they", "us": "them", "our": "their", "ours": "theirs", "ourselves": "themselves"}
# Only the most common verbs are conjugated, because nearly all the events are in the past tense.
_VERBS = {"am": "is", "have": "has", "do": "does", "don't": "doesn't", "feel": "feels"}
_CONTRACTIONS = {"'m": " is", "'ve": " has", "'d": " had", "'ll": " will"}
_FIRST_PERSON = re.compile(
    rf"\b(?:i(?P<short>{'|'.join(_CONTRACTIONS)})|i (?P<verb>{'|'.join(_VERBS)})"
    rf"|(?P<word>i|me|my|mine|myself|{'|'.join(_PLURALS)}))\b",
    re.IGNORECASE,
)
GENDERS = tuple(_NAMES)


def to_third_person(text: str, gender: str, name_index: int) -> str:
    """Convert `text`, using the name at `name_index` for the first mention of the writer."""
    names = _NAMES[gender].split()
    unused_name = [names[name_index % len(names)]]

    def replace_pronoun(match: re.Match[str]) -> str:
        word = (match["word"] or "i").lower()
        if word in ("i", "me", "my") and unused_name:
            person = unused_name.pop() + ("'s" if word == "my" else "")
        else:
            person = (_PRONOUNS[gender] | _PLURALS)[word]
        if match.string[: match.start()].rstrip()[-1:] in ("", ".", "!", "?"):
            person = person[0].upper() + person[1:]
        if match["verb"]:
            return f"{person} {_VERBS[match['verb'].lower()]}"
        return person + _CONTRACTIONS.get((match["short"] or "").lower(), "")

    return _FIRST_PERSON.sub(replace_pronoun, text.replace("\u2019", "'"))
