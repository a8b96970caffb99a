"""Appraisers with annotations that cannot be resolved at run time."""

from typing import Literal

import pytest

import laytheory
from laytheory import Appraisal, InputError

SOURCE_TEMPLATE = """
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import decimal
    from collections.abc import Mapping, Sequence
    from decimal import Decimal

def appraise(fee: {annotation}, hours: float, grade: Literal["a", "b"] = "a") -> Mapping:
    return {{"effort": hours}}
"""


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
@pytest.mark.parametrize(
    "annotation",
    ["Decimal", "'Decimal'", "decimal.Decimal", "Decimal | None", "list[Decimal]", "Sequence[int]"],
)
def test_validation_skips_only_unresolvable_annotation(header, annotation):
    namespace = {"Literal": Literal}
    exec(header + SOURCE_TEMPLATE.format(annotation=annotation), namespace)
    appraiser = laytheory.appraiser(Appraisal("effort", "effort"))(namespace["appraise"])
    assert appraiser.variables == ("fee", "hours", "grade")
    assert appraiser.appraise([{"fee": [1], "hours": 3}]).appraisals["effort"].tolist() == [3]
    for invalid_name, situation in [
        ("hours", {"fee": [1], "hours": "many"}),
        ("grade", {"fee": [1], "hours": 3, "grade": "z"}),
        ("fee", {"hours": 3}),
    ]:
        with pytest.raises(InputError, match=invalid_name):
            appraiser.appraise([situation])
