"""The glossary of the game theory's appraisals and motives."""

from collections.abc import Iterator

from laytheory.core.appraisals import Appraisal, Glossary, Motive

# Each motive has the template values (stake, better, worse, trait).
_MOTIVE_WORDS = {
    "money": ("money", "richer", "poorer", "generous"),
    "aia": ("not being ahead", "less far ahead", "further ahead", "fair"),
    "dia": ("not being behind", "less far behind", "further behind", "tough"),
}
# Each kind has templates for its label, its definition, and its `higher` and `lower` phrases.
_TEMPLATES_BY_KIND = {
    "AU": (
        "{stake}",
        "What the outcome is worth to them in terms of {stake}.",
        "ended {better} than usual",
        "ended {worse} than usual",
    ),
    "PE": (
        "{stake}, against expectation",
        "How much {better} they are than they expected.",
        "ended {better} than expected",
        "ended {worse} than expected",
    ),
    "CFother": (
        "{stake}, had the other differed",
        "How much {better} the other's likely actions would have left them.",
        "the other left them {worse}",
        "the other left them {better}",
    ),
    "CFself": (
        "{stake}, with hindsight",
        "How much {better} they would be by choosing again.",
        "own choice left them {worse}",
        "own choice left them {better}",
    ),
    "AUrep": (
        "seeming {trait}",
        "How {trait} their action made them look, by how much they care.",
        "looks more {trait} than usual",
        "looks less {trait} than usual",
    ),
    "CFselfrep": (
        "seeming {trait}, with hindsight",
        "How much more {trait} they would look by choosing again.",
        "could have looked more {trait}",
        "could have looked less {trait}",
    ),
}


def _iter_published_appraisals() -> Iterator[Appraisal]:
    for kind, templates in _TEMPLATES_BY_KIND.items():
        for motive, (stake, better, worse, trait) in _MOTIVE_WORDS.items():
            label, definition, higher, lower = (
                template.format(stake=stake, better=better, worse=worse, trait=trait)
                for template in templates
            )
            yield Appraisal(f"{kind}_{motive}", label, definition, higher=higher, lower=lower)
    yield Appraisal(
        "absPE_action",
        "surprise at the other",
        "How unlikely the other's action seemed, times the pot, on a log scale.",
        (0, 28),
        "a more surprising move than usual",
        "a less surprising move than usual",
    )


def _declare_graded_appraisal(
    name: str, label: str, definition: str, low: float = 0, high: float = 1.5
) -> Appraisal:
    higher, lower = f"more {label} than usual", f"less {label} than usual"
    return Appraisal(name, label, definition, (low, high), higher, lower)


_RELATIVE_APPRAISALS = [
    _declare_graded_appraisal(
        "gain", "gain", "Their payoff, as a share of what the game could give.", -4, 2
    ),
    Appraisal(
        "better_than_expected",
        "better than expected",
        "Their payoff, less what they expected, as a share of the pot.",
        (-2.4, 2.4),
        "better than expected",
        "worse than expected",
    ),
    _declare_graded_appraisal(
        "kindness_received",
        "kindness received",
        "How good the other's action was for them, among those open to the other.",
        -1,
        1,
    ),
    _declare_graded_appraisal(
        "kindness_shown",
        "kindness shown",
        "How good their action was for the other, among those open to them.",
        -1,
        1,
    ),
    _declare_graded_appraisal(
        "advantage", "advantage", "How far they ended ahead, by how much they mind that."
    ),
    _declare_graded_appraisal(
        "disadvantage", "disadvantage", "How far they were put behind, by how much they mind."
    ),
    _declare_graded_appraisal(
        "unexpectedness", "unexpectedness", "How far the other's action was from expected."
    ),
    Appraisal(
        "stake",
        "stake",
        "The size of the pot on a log scale, where $10,000 is 0.",
        (-1, 1),
        "higher stakes than usual",
        "lower stakes than usual",
    ),
    Appraisal(
        "shortfall",
        "shortfall",
        "How far their payoff fell below what they could fairly hope for.",
        (0, 1.5),
        "fell further short than usual",
        "fell less short than usual",
    ),
    _declare_graded_appraisal(
        "frustration", "frustration", "Falling short, or being left out as the other gains."
    ),
    Appraisal(
        "missed_chance",
        "missed chance",
        "How much of the shortfall their own best action would have avoided.",
        (0, 1.2),
        "could have done better",
    ),
    Appraisal(
        "spared",
        "loss avoided",
        "How much of the worst possible loss they escaped.",
        (0, 1.5),
        "escaped a loss",
    ),
    _declare_graded_appraisal(
        "mistreatment", "mistreatment", "How much of the shortfall the other's choice caused."
    ),
    _declare_graded_appraisal(
        "wrongdoing", "wrongdoing", "What they denied the other unprovoked, or meant to."
    ),
    Appraisal(
        "privacy",
        "privacy",
        "How unseen they are, which counts double after wrongdoing.",
        (0, 1),
        "nobody is watching",
    ),
    Appraisal(
        "no_choice",
        "no choice of their own",
        "1 if nothing that they could do made a difference.",
        (0, 1),
    ),
    Appraisal(
        "no_opponent_choice",
        "no choice by the other",
        "1 if nothing that the other could do made a difference.",
        (0, 1),
    ),
]

_MOTIVES = [
    Motive("money", "wants money", "How much they care about their own payoff."),
    Motive("aia", "dislikes being ahead", "Their aversion to getting more than the other."),
    Motive("dia", "dislikes being behind", "Their aversion to getting less than the other."),
    Motive("reputation_money", "wants to seem generous", "Their wish not to be thought greedy."),
    Motive("reputation_aia", "wants to seem fair", "Their wish to be thought considerate."),
    Motive("reputation_dia", "wants to seem tough", "Their wish not to be thought a pushover."),
    Motive("belief", "expects kindness", "The chance they give to the other's kindest action."),
]

GLOSSARY = Glossary([*_iter_published_appraisals(), *_RELATIVE_APPRAISALS], _MOTIVES)
