"""Reducing HTML, Markdown and BBCode to plain text, without links and with one style of quotes."""

import html
import re
import unicodedata
from functools import cache
from typing import TYPE_CHECKING

from laytheory.text.emoji_words import EMOTICON_PATTERN

if TYPE_CHECKING:
    from linkify_it import LinkifyIt
    from markdown_it import MarkdownIt

# `html.unescape` alone also decodes names that lack a semicolon, as in "cash&notes".
_ENTITY = re.compile(r"&(?:amp;)*#?\w+;")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_STYLED_LETTERS = re.compile(r"[\uff01-\uff5e\U0001d400-\U0001d7ff]+")

_BLOCK_TAGS = (
    "address|article|aside|blockquote|body|br|caption|center|dd|details|div|dl|dt|figcaption|"
    "figure|footer|form|h[1-6]|head|header|hr|html|li|main|nav|ol|p|pre|section|summary|table|"
    "tbody|td|tfoot|th|thead|tr|ul"
)
_INLINE_TAGS = (
    "a|abbr|b|big|cite|code|del|em|font|i|img|ins|kbd|mark|q|s|small|span|strike|strong|sub|sup|"
    "tt|u|wbr"
)
_HTML_TAG_NAME = re.compile(rf"{_BLOCK_TAGS}|{_INLINE_TAGS}", re.IGNORECASE)
_BLOCK_TAG = re.compile(_BLOCK_TAGS, re.IGNORECASE)
_TAG_OR_SPECIAL_CHARACTER = re.compile(
    r"""<(?P<name>[a-z][\w:-]*+)(?P<attributes>(?:\s(?:"[^"]*+"|'[^']*+'|[^<>"'])*+)?)/?>"""
    r"|</(?P<closing_name>[a-z][\w:-]*+)\s*>|<!--|<!doctype|<\?xml|[<&]",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""[a-z]=["'\w#]""", re.IGNORECASE)
_CDATA = re.compile(r"<!\[CDATA\[|\]\]>")
_BBCODE = re.compile(
    r"\[(b|i|u|s|url|quote|code|color|size|font|spoiler|center|list|img)(?:=[^\]\n]*)?\]"
    r"(.*?)\[/\1\]",
    re.IGNORECASE | re.DOTALL,
)
# This matches Slack's links, Discord's custom emoji, the spoilers of Reddit and Discord, mentions
# by identifier, and Markdown's footnote references.
_CHAT_MARKUP = re.compile(
    r"<https?://[^\s|<>]+\|([^<>]*)>|<a?(:\w+:)\d+>|>!([^\n<>]+)!<|\|\|(\S[^|\n]*)\|\|"
    r"|<[@#][!&]?[A-Z\d]+(?:\|[^<>]*)?>|\[\^\w+\](?!:)"
)

_MARKDOWN_HINT = re.compile(r"[*_`~|\\\[]|^[ \t]*(?:[-+#>=]|\d+[.)]\s)", re.MULTILINE)
# Markdown would consume these: "5*3*2", "f*ck", ">5 people", "2020. What a year" and emoticons.
_LITERAL_PUNCTUATION = re.compile(
    rf"(?<=[^\W_])\*+(?=[^\W_])|^>(?==|\s?[$£€]?\d+(?![\d.)]))|\A(?!1[.)])\d+[.)](?!.*\n\d)"
    rf"|{EMOTICON_PATTERN.pattern}",
    re.MULTILINE,
)
_ASCII_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_LIST_MARKER = re.compile(r"^[ \t]*(?:•|[-*+] \[[ xX]\])[ \t]+", re.MULTILINE)

_LINK_HINT = re.compile(r"://|\w\.[a-z]{2}", re.IGNORECASE)
_LINK_PLACEHOLDER = "\x00"
_REMOVED_LINK = re.compile(
    r" ?[(\[<] ?\x00 ?[)\]>]|(?: ?:| [-\u2013\u2014|])? ?\x00(?=\W*$)| ?\x00"
)

# French sets a space inside guillemets, and German reverses them.
_DOUBLE_QUOTES = re.compile(
    r"« ?(?=[^«»]*»)|(?<=[^\s«»]) »(?!\w)|[“”„‟«»\u2039\u203a「」『』]|``|''"
)
_SINGLE_QUOTES = re.compile(r"[\u2018-\u201b\u02bc]|(?<=\w)[`\xb4](?=(?:s|t|d|m|re|ve|ll)\b)")
# An apostrophe that starts an elision, as in "'90s" or "'cause", opens no quotation.
_SINGLE_QUOTATION = re.compile(
    r"(?<![\w':;])'(?!\d\ds?\b(?!')|(?i:em|cause|cos|till?|n|bout|tis|twas)\b)(?=\S)"
    r"((?:[^']|(?<=\w)'(?=\w))+)(?<=\S)'(?!\w)"
)


def strip_markup(text: str) -> str:
    """Return the words that a person would see if `text` were rendered, without its links.

    Text that has no markup, link or typographic quotation mark is returned unchanged.
    """
    text = _ENTITY.sub(_decode_entity, text)
    text = _INVISIBLE.sub("", text)
    text = _STYLED_LETTERS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = _CHAT_MARKUP.sub(lambda match: "".join(match.groups("")), text)
    replacement_count = 1
    while replacement_count:
        text, replacement_count = _BBCODE.subn(r"\2", text)
    if "<" in text:
        text = _strip_html(_CDATA.sub("", text))
    text = _LIST_MARKER.sub("", _SINGLE_QUOTES.sub("'", text))
    if _MARKDOWN_HINT.search(text):
        text = _strip_markdown(text)
    if _LINK_HINT.search(text):
        text = _remove_links(" ".join(text.split()))
    return _SINGLE_QUOTATION.sub(r'"\1"', _DOUBLE_QUOTES.sub('"', text))


def _decode_entity(match: re.Match[str]) -> str:
    """Decode an entity, even if its ampersand was escaped again."""
    return html.unescape(re.sub(r"^&(?:amp;)+(?=.)", "&", match[0]))


def _strip_html(text: str) -> str:
    """Remove tags, and keep angle brackets that form none, as in "<3", "a<b" and "<sigh>"."""
    closed_names = {name.lower() for name in re.findall(r"</([\w:-]+)", text)}

    def escape_unless_tag(match: re.Match[str]) -> str:
        name, attributes = match["name"] or match["closing_name"], match["attributes"] or ""
        if name is None:
            return html.escape(match[0]) if len(match[0]) == 1 else match[0]
        is_bare_tag = _HTML_TAG_NAME.fullmatch(name) and not attributes.strip(" /")
        if not (is_bare_tag or name.lower() in closed_names or _ATTRIBUTE.search(attributes)):
            return html.escape(match[0])
        return f"\n{match[0]}" if _BLOCK_TAG.fullmatch(name) else match[0]

    return _extract_text(_TAG_OR_SPECIAL_CHARACTER.sub(escape_unless_tag, text))


def _extract_text(document: str) -> str:
    """Return the visible text of an HTML `document`, including emoji that are shown as images."""
    from emoji import is_emoji
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(document)
    tree.strip_tags(["head", "script", "style"])
    for image in tree.css("img[alt]"):
        alternative = image.attributes["alt"] or ""
        if is_emoji(alternative) or re.fullmatch(r":[\w+-]+:", alternative):
            image.replace_with(alternative)
    return tree.text().strip()


def _strip_markdown(text: str) -> str:
    escaped = _LITERAL_PUNCTUATION.sub(
        lambda match: _ASCII_PUNCTUATION.sub(r"\\\g<0>", match[0]), text
    )
    return _extract_text(_load_markdown_parser().render(escaped))


@cache
def _load_markdown_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False})
    return parser.enable(["strikethrough", "table"]).disable("code")


def _remove_links(text: str) -> str:
    """Remove URLs. A bare domain inside a sentence, such as "Amazon.com", is a name and stays."""
    for link in reversed(_load_link_finder().match(text) or []):
        before, after = text[: link.index], text[link.last_index :]
        is_url = "/" in link.raw or link.raw.lower().startswith("www.")
        is_appended = not after and before.endswith((". ", "! ", "? "))
        if is_url or is_appended:
            text = before + _LINK_PLACEHOLDER + after
    text = re.sub(r"\x00(?:[ ,]*\x00)+", _LINK_PLACEHOLDER, text)
    return _REMOVED_LINK.sub("", re.sub(r"(?<=[.!?]) ?\x00\.", "", text))


@cache
def _load_link_finder() -> LinkifyIt:
    from linkify_it import LinkifyIt
    from linkify_it.tlds import TLDS

    return LinkifyIt(options={"fuzzy_link": True, "fuzzy_email": False}).tlds(TLDS)
