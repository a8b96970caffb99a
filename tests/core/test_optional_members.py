"""The accessors of the optional members of theories and appraisers."""

from types import SimpleNamespace

import pytest

from laytheory.core import theory
from laytheory.core.appraisals import Glossary, HasGlossary, get_glossary


class Proxy:
    """An object whose attributes are visible only through `__getattr__`."""

    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        return getattr(self._target, name)


@pytest.mark.parametrize(
    ("name", "protocol", "accessor", "default"),
    [
        ("planner", theory.HasPlanner, theory.get_planner, theory.Planner()),
        ("outcomes", theory.HasOutcomes, theory.get_outcome_names, ("cause",)),
        ("variables", theory.HasVariables, theory.get_variable_names, None),
        ("unlisted", theory.HasUnlisted, theory.get_unlisted_names, ()),
        ("merges", theory.HasMerges, theory.get_merged_names, ()),
        ("appraisals_from", theory.HasAppraisalsFrom, theory.get_appraisal_source_name, None),
        ("decide", theory.SupportsDecide, theory.get_decide_method, None),
    ],
)
def test_accessor_returns_member_or_default(name, protocol, accessor, default):
    custom_theory, member = SimpleNamespace(inferable=("cause",)), object()
    assert not isinstance(custom_theory, protocol)
    assert accessor(custom_theory) == default
    setattr(custom_theory, name, member)
    assert isinstance(custom_theory, protocol)
    assert accessor(custom_theory) is accessor(Proxy(custom_theory)) is member


def test_get_glossary_defaults_to_empty_glossary():
    custom_theory = SimpleNamespace(glossary=Glossary())
    assert isinstance(custom_theory, HasGlossary)
    assert get_glossary(Proxy(custom_theory)) is custom_theory.glossary
    assert get_glossary(object()).appraisals == {}
