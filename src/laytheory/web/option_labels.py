"""The labels of the explorer's controls, by which messages to the page name options."""

from laytheory.utils.options import format_arguments, format_flag

OPTION_LABELS = {
    "box": "Box, in pixels",
    "decimal": "Decimal mark",
    "encoding": "Text encoding",
    "fill": "Fill in per person",
    "join": "Join a table",
    "labels": "Numbers for words",
    "means": "Compare means by",
    "missing": "Means no answer",
    "on": "Join on",
    "quoting": "Quoting",
    "rename": "Rename columns",
    "scale": "Rating scale",
    "sheet": "Sheet",
    "summary_rows": "Summary rows",
    "trials": "Which trials",
    "verbatim": "Keep spellings of",
    "where": "Keep rows where",
    "whole": "Use the whole picture",
    "wide": "Trial columns",
}
# The page sets `method` and `family` with one switch, which has a label for each value.
_MODEL_LABELS = {
    ("family", "binomial"): "Yes or no",
    ("family", "gaussian"): "Default (Ong)",
    ("family", "ordinal"): "Ordinal",
    ("method", "bayes"): "Bayesian (Arıcı)",
    ("method", "reml"): "Default (Ong)",
}


def format_option_label(name: str, value: object) -> str:
    """Format an option as the label of its control, followed by the text to enter there."""
    if model_label := _MODEL_LABELS.get((name, str(value))):
        return f"“{model_label}”"
    if name not in OPTION_LABELS:
        return f"{format_flag(name, value)} (on the command line)"
    label = f"“{OPTION_LABELS[name]}”"
    text = "; ".join(format_arguments(value))
    return f"{label} '{text}'" if text else label


def describe_options() -> dict[str, dict[str, str]]:
    """Return the label and the command-line flag of each option that has a control."""
    return {
        name: {"label": label, "flag": format_flag(name, None)}
        for name, label in OPTION_LABELS.items()
    }
