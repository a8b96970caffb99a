"""Evidence on a categorical scale, on which exactly one emotion holds."""

from collections.abc import Mapping

import numpy as np

from laytheory.core.evidence import Evidence
from laytheory.core.lexicon import get_canonical_name, get_expression
from laytheory.core.scale import Scale
from laytheory.utils.arrays import Floats


def build_category_evidence(label: str, weights: Floats, notes: tuple[str, ...] = ()) -> Evidence:
    """Build evidence whose likelihood is proportional to `weights`, of shape `[category]`."""
    ratio = np.stack([np.ones(len(weights)), weights / weights.mean()], axis=1)
    return Evidence(label, ratio, np.ones(len(weights)), notes=notes)


def map_ratios_to_categories(scale: Scale, ratios: Mapping[str, float]) -> tuple[Floats, list[str]]:
    """Return likelihood ratios of shape `[category]`, and the keys of `ratios` that were used.

    A category that `ratios` omits takes the ratio of its basic expression. Otherwise a groan would
    count against joy, but not against pride.
    """
    word_by_canonical_name = {get_canonical_name(word): word for word in ratios}
    word_by_index = {index: word for word, index in scale.match(ratios).items()}
    category_words = [
        word_by_index.get(index) or word_by_canonical_name.get(get_expression(name) or name)
        for index, name in enumerate(scale.emotions)
    ]
    category_ratios = np.array([ratios[word] if word else 1.0 for word in category_words])
    return category_ratios, [word for word in category_words if word]
