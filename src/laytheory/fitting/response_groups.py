"""Grouping responses by their rated rows, and rejecting degenerate models and data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from laytheory.formulas.design import INTERCEPT, to_category_labels
from laytheory.formulas.model_frame import ModelFrame, RandomEffectsBlock
from laytheory.formulas.term_coding import format_term
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError, format_list

_MIN_SINGLE_THREAD_ROWS = 10_000
# Crossed effects lie outside the largest term, and form a dense matrix that gains from threads.
_MIN_MULTITHREAD_CROSSED_EFFECTS = 500


@dataclass(frozen=True)
class ResponseGroup:
    """Responses that were rated on the same rows, and so can be fitted together.

    Attributes:
        responses: The indices of the responses in the formula.
        effects: The random terms, with their groups renumbered consecutively.
        groups: For each random term, the frame's index of each renumbered group.
        trials: The number of trials in each row, for a single response of counts. `y` is then the
            proportion of successes.
    """

    frame: ModelFrame
    responses: list[int]
    x: Floats
    y: Floats
    effects: list[RandomEffects]
    groups: list[Ints]
    trials: Floats | None = None

    @property
    def names(self) -> list[str]:
        return [self.frame.responses[index] for index in self.responses]

    @property
    def should_use_single_thread(self) -> bool:
        """Whether the matrices would start BLAS threads but are too narrow to gain from them."""
        if len(self.y) < _MIN_SINGLE_THREAD_ROWS:
            return False
        sizes = sorted(effects.group_count * effects.width for effects in self.effects)
        return sum(sizes[:-1]) < _MIN_MULTITHREAD_CROSSED_EFFECTS

    def select_response(self, index: int) -> ResponseGroup:
        """Return a group with only the response at `index`."""
        return replace(self, responses=[self.responses[index]], y=self.y[:, [index]])

    def expand_modes(self, modes: Sequence[Floats]) -> Sequence[Floats]:
        """Expand each term's `modes[group, effect]` to all the frame's groups, with zeros."""
        expanded_modes = [
            np.zeros((len(block.groups), block.effects.width)) for block in self.frame.random_blocks
        ]
        for target, groups, mode in zip(expanded_modes, self.groups, modes, strict=True):
            target[groups] = mode
        return expanded_modes


def iter_response_groups(frame: ModelFrame) -> Iterator[ResponseGroup]:
    """Yield a validated group for each set of responses that are missing on the same rows."""
    is_rated = ~np.isnan(frame.y)
    responses_by_mask: dict[bytes | int, list[int]] = {}
    for response, row_mask in enumerate(is_rated.T):
        key = response if response in frame.trial_counts else np.packbits(row_mask).tobytes()
        responses_by_mask.setdefault(key, []).append(response)
    for responses in responses_by_mask.values():
        row_mask = is_rated[:, responses[0]]
        selection = slice(None) if row_mask.all() else row_mask
        groups, effects = [], []
        for block in frame.random_blocks:
            codes = block.effects.codes[selection]
            is_present = np.bincount(codes, minlength=len(block.groups)) > 0
            groups.append(np.flatnonzero(is_present))
            effects.append(
                RandomEffects(is_present.cumsum()[codes] - 1, block.effects.z[selection])
            )
        y = frame.y[selection][:, responses]
        trials = (
            frame.trial_counts[responses[0]][selection]
            if responses[0] in frame.trial_counts
            else None
        )
        response_group = ResponseGroup(
            frame, responses, frame.x[selection], y, effects, groups, trials
        )
        try:
            _validate_response_group(response_group)
        except InputError as error:
            if not row_mask.all():
                error.place = (f"where {format_list(response_group.names)} is rated", *error.place)
            raise
        yield response_group


def expand_counts(
    x: Floats, proportions: Floats, effects: Sequence[RandomEffects], trials: Floats
) -> tuple[Floats, Floats, list[RandomEffects], Floats]:
    """Split each row of counts into a row of successes and a row of failures, omitting empty ones.

    Returns the new rows' predictors, outcomes (0 or 1), random effects and frequency weights.
    """
    successes = np.rint(proportions * trials)
    counts = np.column_stack([trials - successes, successes])
    rows, outcomes = np.nonzero(counts)
    expanded = [RandomEffects(term.codes[rows], term.z[rows]) for term in effects]
    return x[rows], outcomes.astype(float), expanded, counts[rows, outcomes]


def _validate_response_group(response_group: ResponseGroup) -> None:
    row_count, term_count = response_group.x.shape
    if response_group.trials is not None:
        row_count = int(response_group.trials.sum())
        x, y, effects, _ = expand_counts(
            response_group.x, response_group.y[:, 0], response_group.effects, response_group.trials
        )
        response_group = replace(response_group, x=x, y=y[:, None], effects=effects, trials=None)
    if not term_count:
        raise InputError("the model has no fixed terms. Keep the intercept.")
    if row_count < term_count + 2:
        raise InputError(
            f"{row_count} rows are too few for {term_count} coefficients. Add rows or drop terms."
        )
    try:
        basis = _require_full_rank(response_group.x, response_group.frame.design.names)
    except InputError:
        _require_every_cell(response_group)
        raise
    residuals = response_group.y.T - response_group.y.T @ basis @ basis.T  # [response, row]
    is_constant = (response_group.y == response_group.y[0]).all(axis=0)
    if is_constant.any():
        index = int(is_constant.argmax())
        cause = f"every rating is {response_group.y[0, index]:g}, which leaves nothing to fit."
        raise InputError(f"{cause} Remove the response.", response_group.names[index])
    is_exact = np.vecdot(residuals, residuals) < 1e-18 * np.vecdot(
        response_group.y.T, response_group.y.T
    )
    if is_exact.any():
        name = response_group.names[int(is_exact.argmax())]
        raise InputError(
            "the predictors determine the response exactly. Remove the predictor that duplicates "
            "the response.",
            name,
        )
    random_terms = list(
        zip(response_group.frame.random_blocks, response_group.effects, strict=True)
    )
    for block, term in random_terms:
        _validate_random_term(block, term, basis, row_count)
        _require_variation_within(block, term, response_group)
    for (block_a, a), (block_b, b) in combinations(random_terms, 2):
        if not a.has_same_groups(b):
            continue
        if _find_first_dependent_column(np.linalg.qr(np.hstack([a.z, b.z])).R) is not None:
            if block_a.term.name == block_b.term.name:
                raise InputError(
                    f"the random effects ({format_list(block_a.design.names)}) and "
                    f"({format_list(block_b.design.names)}) overlap, so their variances are not "
                    f"identifiable. For uncorrelated effects, write (x || {block_a.term.name}).",
                    block_a.term.name,
                )
            raise InputError(
                f"{block_a.term.name} and {block_b.term.name} make the same groups, so their "
                "effects are not identifiable. Keep one of the two terms."
            )


def _require_every_cell(response_group: ResponseGroup) -> None:
    """Raise an InputError for an empty cell, the usual cause of a collinear interaction."""
    frame = response_group.frame
    for term, columns in frame.terms.items():
        parts = frame.design.columns[columns[0]].parts
        if len(term) < 2 or any(part.level is None for part in parts):
            continue
        is_rated = ~np.isnan(frame.y[:, response_group.responses[0]])
        values = [frame.design.expressions[part.expression](frame.values) for part in parts]
        observed_cells = set(
            zip(*(to_category_labels(column)[is_rated].tolist() for column in values), strict=True)
        )
        for cell in product(*(frame.categories[part.expression] for part in parts)):
            if cell not in observed_cells:
                cell_label = " and ".join(
                    f"{variable.name} is {level}"
                    for variable, level in zip(term, cell, strict=True)
                )
                raise InputError(
                    f"there is no rating where {cell_label}, so the interaction cannot be "
                    "estimated. Remove the interaction, or make one column of the combinations "
                    "that occur.",
                    format_term(term),
                )


def _validate_random_term(
    block: RandomEffectsBlock, effects: RandomEffects, basis: Floats, row_count: int
) -> None:
    name = block.term.name
    if effects.group_count < 2:
        raise InputError(
            "there is only one group, so no variance can be estimated. Remove the term.", name
        )
    if effects.group_count * effects.width >= row_count:
        raise InputError(
            f"{effects.group_count * effects.width:,} random effects cannot be distinguished from "
            f"noise in {row_count:,} rows. Each group needs more rows than effects.",
            name,
        )
    if effects.width > 1 or not effects.z.all():
        _require_full_rank(effects.z, block.design.names)
    if effects.width > 1 and INTERCEPT in block.design.names:
        for effect, z in zip(block.design.names, effects.z.T, strict=True):
            # A slope on a binary between-group predictor only reparameterizes two variances.
            if len(np.unique(z)) == 2 and effects.is_constant_within_groups(z):
                raise InputError(
                    f"{effect} never varies within one {name}, so it can have no random slope. "
                    "Remove it from the random term.",
                    name,
                )
    if effects.group_count <= basis.shape[1]:
        for z in effects.z.T:
            explained = RandomEffects(effects.codes, z[:, None]).sum_by_group(basis)
            if (explained**2).sum() > (1 - 1e-9) * (z @ z):
                raise InputError(
                    "the grouping is confounded with the fixed terms. Keep either the random term "
                    "or the fixed terms.",
                    name,
                )


def _require_variation_within(
    block: RandomEffectsBlock, effects: RandomEffects, response_group: ResponseGroup
) -> None:
    for name, y in zip(response_group.names, response_group.y.T, strict=True):
        if effects.is_constant_within_groups(y):
            raise InputError(
                f"the response never varies within one {block.term.name}, so each group's rows are "
                "copies of one rating. Keep one row per group, and drop the random term.",
                name,
            )


def _require_full_rank(x: Floats, names: Sequence[str]) -> Floats:
    """Return an orthonormal basis of `x`, or raise an InputError naming a dependent column."""
    basis, r_factor = np.linalg.qr(x)
    # With fewer rows than columns, R is padded with zero rows to make it square.
    if (missing_row_count := x.shape[1] - len(r_factor)) > 0:
        r_factor = np.pad(r_factor, ((0, missing_row_count), (0, 0)))
    index = _find_first_dependent_column(r_factor)
    if index is None:
        return basis
    if np.ptp(x[:, index]) == 0:
        raise InputError(
            f"the term is always {x[0, index]:g}, so it has no estimable effect. Remove it.",
            names[index],
        )
    norms = np.linalg.norm(r_factor, axis=0)
    weights: Floats = np.linalg.solve(r_factor[:index, :index], r_factor[:index, index])
    contributions = np.abs(weights) * norms[:index]
    collinear_names = format_list(
        names[other_index]
        for other_index in range(index)
        if contributions[other_index] > 1e-6 * norms[index]
    )
    raise InputError(
        f"the term is collinear with {collinear_names}. Remove one of them.", names[index]
    )


def _find_first_dependent_column(r_factor: Floats) -> int | None:
    """Return the first column in the span of the earlier ones, from R of a QR decomposition."""
    is_dependent = np.abs(np.diagonal(r_factor)) <= 1e-9 * np.linalg.norm(r_factor, axis=0)
    return int(is_dependent.argmax()) if is_dependent.any() else None
