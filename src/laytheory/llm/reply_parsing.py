"""Detection of the words that an English reply asserts, as opposed to merely mentions."""

import re
from collections.abc import Iterable, Iterator, Sequence

from laytheory.utils.text import normalize_text

_ANSWER_VERBS = (
    "say|tell|know|determine|judge|infer|identify|assess|answer|help|assist|provide|rate"
)
_NON_ANSWER_PATTERN = re.compile(
    r"\b(i|we|one)('m| am|'re| are)? (\w+ly )?"
    r"(can ?not|can't|couldn't|could not|won't|will not|don't|do not|unable|not \w+|unsure)\b"
    r"(?! think| believe)"
    r"|\bi (must |have to |will )?(decline|refuse)\b|\bi('d| would) (rather|prefer) not\b"
    r"|\bi have no (way|confidence|basis)|\bno idea\b|\bas a language model\b"
    r"|\bi('m| am) sorry|\bi apologi[sz]e|\bas an ai\b|\bit('s| is) unclear"
    r"|\b(impossible|not possible|hard|difficult|no way|unable) (for me )?to "
    rf"(\w+ly )?({_ANSWER_VERBS})\b"
    rf"|^\W*(sorry\W+)?(can ?not|can't) ({_ANSWER_VERBS})\b"
    r"|\b(can ?not|can't) be (\w+ly )?(determined|inferred|known|judged)"
    r"|(not|n't) (\w+ )?enough (information|context|detail)"
    r"|\b(insufficient|more|additional) (information|context)"
)
_HEDGE_PATTERN = re.compile(
    r"\b(seems?|appears?|looks?|suggests?|likely|probably|perhaps|maybe|guess|pick|choose|say)\b"
    r"|\bi (do not |don't )?think\b"
)
# In these phrases, an emotion word describes the reply and not the person.
_IDIOM_PATTERN = re.compile(
    r"\(which means[^)]*\)"
    rf"|\b({_ANSWER_VERBS}|state) (\w+ )?with (\w+ )?confidence"
    r"|\b(any|high|low|moderate|reasonable|my) confidence|\bconfidence (level|score)"
    r"|\(?\bconfidence\W*:\W*(high|low|medium|moderate|[\d.]+%?)"
    r"|\b(no|without( a)?) doubt|\bi (doubt|hope|trust)\b"
    r"|\bi('m| am) (\w+ )?(afraid|confident|happy to|glad to)|\b(my|with) pleasure"
    r"|^(happy|glad) to\b"
)
_CLAUSE_END = re.compile(r"[.!?;](?:\s|$)|\b(?:but|however)\b")
_CONCESSION = re.compile(r"\b((?:although|though|while)\b[^,]*),")
# A negation extends to the next comma or conjunction, or through a list that ends in "or".
_NEGATION_SCOPE = re.compile(
    r"(\b(not(?! only| just)|no|never|neither|nor|without|rather than|instead of|lack of|lacking)\b"
    r"|\b(far from|anything but|hardly|opposite of|rules? out|less|non)\b"
    r"|(?<!ca)(?<!could)n't\b)"
    r"((?!\b(and|so|because|which|just|only)\b)[^,():\n])*"
    r"((, <\d+>)*,? n?or <\d+>)?"
)
_WORD_PLACEHOLDER = re.compile(r"<(\d+)>")
_MAX_WORDS_AROUND_LIST = 3
_LIST_NUMBER = re.compile(r"(?<!\S)\d{1,2}[.)](?=\s)")
_LIST_SEPARATOR = re.compile(r"([\s,;.&*_\"'`>•-]|\b(and|but also|then)\b)*")
# These qualify a word in a way that `find_asserted_words` does not interpret.
_QUALIFIER = re.compile(
    r"<\d+>[ *_\"']*([?:=|(✗✘❌→]|-[ >]|[,.]\s*(no|nope|false|not really)\W*$)"
    r"|<\d+>[ *_\"']*(\w+ ){0,2}(is|are|does|would|seems?)( not|n't)\b"
    r"|\b(unlikely|improbable|wrong|incorrect|false|absent|ruled out|least|until|used to|at first"
    r"|earlier|before|pretend\w*|wish\w*|would (be|feel|have)|if|unless|whether)\b"
    r"|\[ \]|~~",
    re.MULTILINE,
)


def is_declined(reply: str) -> bool:
    """Return whether `reply` states that its author cannot or will not answer."""
    return any(_NON_ANSWER_PATTERN.search(_normalize_line(line)) for line in reply.splitlines())


def find_asserted_words(reply: str, words: Iterable[str]) -> list[str]:
    """Return the normalized `words` that `reply` asserts, in their order in the reply.

    Only whole words match. Words in a negation, an idiom or a clause that declines to answer are
    omitted. If the reply declines anywhere, only a bare list or an explicit guess counts.
    """
    sorted_words = sorted(words, key=len, reverse=True)
    clauses = []
    for line in _substitute_placeholders(reply, sorted_words):
        clauses += _CLAUSE_END.split(_CONCESSION.sub(r"\1; ", line))
    if is_declined(reply):
        clauses = [clause for clause in clauses if _is_answer_clause(clause)]
    word_indices = [
        index
        for clause in clauses
        for index in _WORD_PLACEHOLDER.findall(_NEGATION_SCOPE.sub(" ", clause))
    ]
    return [sorted_words[int(index)] for index in word_indices]


def is_unqualified_statement(reply: str, words: Iterable[str], *, is_list: bool) -> bool:
    """Return whether the `words` that `reply` asserts are unqualified.

    Args:
        reply: The model's reply.
        words: The normalized words to search for.
        is_list: Whether several words are asserted. They must then form one uninterrupted list,
            since their order in running text is not a ranking.
    """
    lines = _substitute_placeholders(reply, sorted(words, key=len, reverse=True))
    text = _LIST_NUMBER.sub(" ", "\n".join(lines))
    if _QUALIFIER.search(text):
        return False
    if not is_list:
        return True
    gaps = _WORD_PLACEHOLDER.split(_NEGATION_SCOPE.sub(" ", text))[::2]
    has_values = re.search(r"\d|\b(yes|true)\b", "".join(gaps))
    return not has_values and all(map(_LIST_SEPARATOR.fullmatch, gaps[1:-1]))


def _substitute_placeholders(reply: str, words: Sequence[str]) -> Iterator[str]:
    """Yield the normalized lines of `reply`, with `<index>` in place of each of the `words`.

    A label such as "not bothered" is then not mistaken for a negation.
    """
    word_pattern = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, words))})(?![^\W_])")
    for line in reply.splitlines():
        text = _IDIOM_PATTERN.sub(" ", _WORD_PLACEHOLDER.sub("", _normalize_line(line)))
        yield word_pattern.sub(lambda match: f"<{words.index(match[0])}>", text)


def _normalize_line(line: str) -> str:
    return normalize_text(line).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def _is_answer_clause(clause: str) -> bool:
    """Return whether `clause` is a bare list or an explicit guess."""
    if _NON_ANSWER_PATTERN.search(clause):
        return False
    other_words = re.findall(r"[^\W\d_]+", clause)
    return len(other_words) <= _MAX_WORDS_AROUND_LIST or bool(_HEDGE_PATTERN.search(clause))
