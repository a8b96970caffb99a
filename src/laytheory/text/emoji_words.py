"""Rewriting emoji, shortcodes and emoticons as English, since the encoders have no tokens for them.

An emoji that expresses a feeling becomes a model-written phrase, because its Unicode name often
describes only the drawing ("face with steam from nose"). Any other emoji becomes its name.
"""

import re
from itertools import groupby

_EMOJI_BY_PHRASE = {
    "Feeling happy": "😀😃😄😁😊☺🙂😺😸😇🤗😋🤠🌞✨🌈",
    "So happy, celebrating": "🎉🎊🥳🙌🍾🥂🎈💃🕺👯🎆",
    "So happy and excited": "🤩🤑",
    "Laughing out loud": "😂🤣😆😹",
    "Feeling playful and happy": "😉😛😜😝🤪🤭😏😼",
    "Feeling happy and full of love": "😍🥰😘😗😙😚😻😽",
    "With love": "❤♥❣💕💞💓💗💖💘💝💟🧡💛💚💙💜🤎🤍🩷🩵🫶💋",
    "Feeling pleased": "👍👌👏💯✌🤘🤙",
    "Feeling moved and happy": "🥹",
    "Praying": "🙏",
    "Feeling proud": "😎💪🏆🥇🏅",
    "Phew, feeling relieved": "😌😅",
    "Fingers crossed, nervous": "🤞",
    "Crying so much": "😭",
    "Crying, feeling sad": "😢😿😥😪🥲",
    "Feeling sad": "😞😔☹🙁🥺😓🥀",
    "Feeling sad and heartbroken": "💔",
    "Feeling sad and upset": "😩😫😣😖",
    "Feeling unhappy and confused": "😕🫤",
    "Feeling angry, furious": "😡😠🤬👿😾💢🖕🗯",
    "Feeling angry and frustrated": "😤🤦",
    "Feeling annoyed": "🙄😒😑👎🙃",
    "Feeling scared": "😨😰😱😧🙀",
    "Feeling worried and nervous": "😟😬",
    "Feeling surprised": "😮😯😲😦🤯🫢🫨",
    "Feeling disgusted": "🤢🤮💩",
    "Feeling embarrassed and ashamed": "😳🙈🫣",
    "Feeling bored": "🥱😴💤",
    "Feeling nothing much": "😐😶🤷",
    "Wondering about it": "🤔🤨🧐",
}
# These sequences mean something other than their first character does.
_SEQUENCE_PHRASES = {
    "😮\u200d💨": "Phew, feeling relieved",
    "❤\u200d🩹": "Feeling sad, but healing",
    "🙂\u200d↔": "Shaking head",
}
_PHRASES = _SEQUENCE_PHRASES | {
    character: phrase for phrase, characters in _EMOJI_BY_PHRASE.items() for character in characters
}
_EMOTICONS = {
    "😠": r">[:=]-?[(\[]+|>_<\*",
    "😂": r":'-?[)D]+|[xX]-?D+",
    "😢": r"[:=]'-?[(\[]+|;-?\(+|T[_.]+T|;[_-];|Q_Q|ಥ[_\ufe4f]ಥ|\(?╥[_\ufe4f]╥\)?|\(T_T\)",
    "🙂": r"[:=][-^]?[)\]]+|:3|\^[_.-]*\^|\(\^[_.o-]*\^\)|\(:(?!\S)",
    "😄": r"[:=]-?D+|\\o/",
    "🙁": r"[:=]-?[(\[]+|:-?[cC<]|(?<!\S)\):(?!\S)",
    "😉": r";-?[)D]+|[:;]-?[Pp]",
    "😕": r"[:=]-?[/\\]|:-?[Ss]",
    "😮": r":-?[Oo]|[Oo]_[Oo]",
    "😐": r":-?\|",
    "😑": r"-_+-|ಠ_ಠ",
    "😣": r">[_.]<",
    "😘": r":-\*|:\*(?!\S)",
    "🤷": r"¯\\?_?\(ツ\)_?/¯",
    "💔": r"</3+",
    # "<3" before a unit or after a variable is a comparison.
    "❤": r"(?<!\b[a-hj-tv-z] )(?<!\d )<3+(?![.,]\d|%| (?:sec|min|hour|hr|day|week|month|year|"
    r"time|mile|km|kg|star|point|people|percent|out of))",
}
# An emoticon starts after a space. The commonest ones may also touch the preceding word.
EMOTICON_PATTERN = re.compile(
    r"(?:(?<![^\s.,!?…\"])|(?<=[A-Za-z]{2})(?=:'?-?[()]|</?3))"
    rf"(?:{'|'.join(f'({pattern})' for pattern in _EMOTICONS.values())})(?![^\s.,!?\"])"
)
_SHORTCODE = re.compile(r"(?<!\d):[\w+-]+:(?!\d)")
_SKIN_TONE_SHORTCODE = re.compile(r":skin-tone-\d:")
_MODIFIERS = re.compile(r"[\ufe0e\ufe0f\u20e3\U0001f3fb-\U0001f3ff]")
_TYPOGRAPHIC_SYMBOLS = {"©": "©", "®": "®", "™": "™", "‼": "!!", "⁉": "!?", "❗": "!", "❓": "?"}
_HEART_AS_VERB = re.compile(r"\b((?:I|[Ww]e|i)(?: really| just)?) ?[❤♥💕💖💗💙💚💛💜🧡]+ ?(?=\w)")


def normalize_emoji(text: str) -> str:
    """Return `text` with shortcodes and emoticons as emoji, and without skin tones."""
    if _SHORTCODE.search(text):
        from emoji import emojize

        text = _SKIN_TONE_SHORTCODE.sub("", text)
        text = _SHORTCODE.sub(lambda match: emojize(match[0], language="alias"), text)
    characters = list(_EMOTICONS)
    text = EMOTICON_PATTERN.sub(lambda match: characters[(match.lastindex or 1) - 1], text)
    return _MODIFIERS.sub("", text)


def replace_emoji_with_words(text: str) -> str:
    """Replace the emoji in `text`, which `normalize_emoji` returned, with words.

    The name of an object takes the emoji's position. A feeling becomes a sentence at the end, once.
    """
    if text.isascii():
        return text
    from emoji import emoji_count, replace_emoji

    phrases: list[str] = []

    def replace_match(sequence: str, properties: dict[str, str]) -> str:
        if sequence in _TYPOGRAPHIC_SYMBOLS:
            return _TYPOGRAPHIC_SYMBOLS[sequence]
        if phrase := _PHRASES.get(sequence) or _PHRASES.get(sequence[0]):
            phrases.append(phrase)
            return "\x00"
        name = properties["en"].strip(":").replace("_", " ")
        return f"\x01{name.removesuffix(' face')}\x01"

    if not emoji_count(text):
        return text
    # `normalize_sentence` could not detect all capitals after lower-case words are added.
    if text.isupper():
        text = text.lower()
    replaced = replace_emoji(_HEART_AS_VERB.sub(r"\1 love ", text), replace_match)
    # NUL marks a feeling, and SOH delimits a name. Repeated names are read once.
    parts = [part.strip() for part in replaced.replace("\u200d", "").split("\x01")]
    replaced = " ".join(part for part, _ in groupby(filter(None, parts)))
    replaced = re.sub(r"(?<=\w)[ \x00]*\x00[ \x00]*(?=[A-Z])", ". ", replaced)
    replaced = re.sub(r" (?=[.,!?])", "", " ".join(replaced.replace("\x00", " ").split()))
    sentences = [replaced.rstrip(",;:")] if any(map(str.isalnum, replaced)) else []
    sentences += dict.fromkeys(phrases)
    return " ".join(f"{part}." if part[-1].isalnum() else part for part in sentences)
