"""Random effects, and their layout in a single vector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from laytheory.utils.arrays import Floats, Ints, sum_weights_by_bin
from laytheory.utils.errors import InputError

MAX_CROSSED_EFFECTS = 12_000
_MAX_NESTED_BLOCK_WIDTH = 32


class RandomEffects(NamedTuple):
    """The design of one random term, whose effects covary within each group.

    Attributes:
        codes: The zero-based group index of each row.
        z: The design matrix, of shape `[row, effect]`.
    """

    codes: Ints
    z: Floats

    @classmethod
    def create_intercepts(cls, codes: Ints) -> RandomEffects:
        """Return a random intercept for each group in `codes`."""
        return cls(codes, np.ones((len(codes), 1)))

    @property
    def group_count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def width(self) -> int:
        return self.z.shape[1]

    def sum_by_group(self, values: Floats) -> Floats:
        """Return z' `values[row, column]` per group, of shape `[group, effect, column]`."""
        group_count = self.group_count
        sums = [
            [sum_weights_by_bin(self.codes, z * column, group_count) for column in values.T]
            for z in self.z.T
        ]
        return np.moveaxis(np.array(sums), 2, 0)

    def is_constant_within_groups(self, values: Floats | Ints) -> bool:
        """Return whether `values[row]` is constant within every group."""
        # Most values already differ between the first two rows of a group.
        if len(values) > 1 and self.codes[0] == self.codes[1] and values[0] != values[1]:
            return False
        group_values = np.empty(self.group_count, dtype=values.dtype)
        group_values[self.codes] = values
        return np.array_equal(values, group_values[self.codes])

    def has_same_groups(self, other: RandomEffects) -> bool:
        """Return whether `other` partitions the rows into the same groups."""
        return self.group_count == other.group_count and self.is_constant_within_groups(other.codes)


class TermLayout(NamedTuple):
    """The positions of one random term's effects in the vector of all effects.

    Attributes:
        group_indices: Each group's index on the last axis of `select_effects`, of shape `[group]`.
        slot_count: The number of groups to which a nested term is padded in every block.
    """

    start: int
    width: int
    length: int
    group_indices: Ints
    slot_count: int

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.width * self.length)

    def select_effects(self, vectors: Floats) -> Floats:
        """Return this term's part of `vectors[..., position]`, as `[..., effect, index]`."""
        return vectors[..., self.span].reshape(*vectors.shape[:-1], self.width, self.length)


class EffectsLayout:
    """The sparse design matrix Z of a model's random effects, of shape `[row, position]`.

    The first `blocked_size` positions have the shape `[block effect, block]`. There is one block
    for each group of the main grouping, with the effects of that group and of the groups nested in
    it. The remaining `crossed_size` positions link the blocks.

    Attributes:
        terms: The layout of each term, in the order of `effects`.
        row_blocks: The block index of each row.
        positions: The column indices of Z's entries, of shape `[entry, row]`. The first
            `block_entry_count` entries lie in the row's block.
        values: The values of Z's entries, with the shape of `positions`.
    """

    def __init__(self, effects: Sequence[RandomEffects], row_count: int) -> None:
        self.row_blocks, slots = _choose_blocks(effects, row_count)
        self.block_count = int(self.row_blocks.max()) + 1
        self.blocked_terms = list(slots)
        self.crossed_terms = [
            term_index for term_index in range(len(effects)) if term_index not in slots
        ]
        self.block_width = _compute_block_width(effects, slots)
        self.block_entry_count = sum(effects[term_index].width for term_index in slots)
        self.blocked_size = self.block_width * self.block_count

        terms: dict[int, TermLayout] = {}
        positions, values, start = [], [], 0
        for term_index in [*self.blocked_terms, *self.crossed_terms]:
            term_effects = effects[term_index]
            if term_index in slots:
                slot, block = slots[term_index]
                slot_count = int(slot.max()) + 1
                group_indices = slot * self.block_count + block
                term = TermLayout(
                    start,
                    term_effects.width,
                    slot_count * self.block_count,
                    group_indices,
                    slot_count,
                )
            else:
                term = TermLayout(
                    start,
                    term_effects.width,
                    term_effects.group_count,
                    np.arange(term_effects.group_count),
                    1,
                )
            for effect_index, z in enumerate(term_effects.z.T):
                positions.append(
                    start + effect_index * term.length + term.group_indices[term_effects.codes]
                )
                values.append(z)
            terms[term_index], start = term, term.span.stop
        self.terms = [terms[term_index] for term_index in range(len(effects))]
        self.size, self.crossed_size = start, start - self.blocked_size
        self.positions = np.array(positions, dtype=np.intp).reshape(len(positions), row_count)
        self.values = np.array(values).reshape(len(values), row_count)
        if self.crossed_size > MAX_CROSSED_EFFECTS:
            raise InputError(
                f"the model is too large: {self.crossed_size:,} random effects cross its largest "
                f"grouping, and at most {MAX_CROSSED_EFFECTS:,} may. Drop a grouping or a slope."
            )

    def sum_by_effect(self, columns: Floats) -> Floats:
        """Multiply each of `columns[column, row]` by Z', giving `[column, position]`."""
        return np.array(
            [
                sum_weights_by_bin(self.positions, self.values * column, self.size)
                for column in columns
            ]
        )

    def expand_to_rows(self, vector: Floats) -> Floats:
        """Multiply `vector[position]` by Z, giving `[row]`."""
        return (self.values * vector[self.positions]).sum(axis=0)

    def reshape_to_blocks(self, vectors: Floats) -> Floats:
        """Return the blocked part of `[..., position]`, as `[..., block effect, block]`."""
        shape = *vectors.shape[:-1], self.block_width, self.block_count
        return vectors[..., : self.blocked_size].reshape(shape)

    def join_parts(self, blocked: Floats, crossed: Floats | None = None) -> Floats:
        """Join `blocked[..., block effect, block]` and `crossed` into `[..., position]`."""
        flat = blocked.reshape(*blocked.shape[:-2], self.blocked_size)
        return flat if crossed is None else np.concatenate([flat, crossed], axis=-1)

    def split_by_term(self, vectors: Floats) -> list[Floats]:
        """Split `vectors` into one array of shape `[..., group, effect]` for each term."""
        return [term.select_effects(vectors)[..., term.group_indices].mT for term in self.terms]


# For each blocked term, this holds every group's slot within its block, and that block's index.
type SlotsByTerm = dict[int, tuple[Ints, Ints]]


def _choose_blocks(effects: Sequence[RandomEffects], row_count: int) -> tuple[Ints, SlotsByTerm]:
    """Choose the main grouping of least cost, and return its codes and its nested terms."""
    if not effects:
        return np.zeros(row_count, dtype=np.intp), {}

    def estimate_cost(candidate: tuple[Ints, SlotsByTerm]) -> float:
        codes, slots = candidate
        crossed_size = sum(
            term.group_count * term.width
            for index, term in enumerate(effects)
            if index not in slots
        )
        # The blocks' arithmetic is about 30 times as slow as LAPACK's on the dense matrix.
        return (
            30.0 * codes.max() * _compute_block_width(effects, slots) ** 3
            + float(crossed_size) ** 3
        )

    candidates = [
        (main_term.codes, _find_nested_terms(effects, main_term)) for main_term in effects
    ]
    return min(candidates, key=estimate_cost)


def _find_nested_terms(effects: Sequence[RandomEffects], main_term: RandomEffects) -> SlotsByTerm:
    slots: SlotsByTerm = {}
    for term_index in sorted(
        range(len(effects)), key=lambda term_index: effects[term_index].group_count
    ):
        if not effects[term_index].is_constant_within_groups(main_term.codes):
            continue
        blocks = np.empty(effects[term_index].group_count, dtype=np.intp)
        blocks[effects[term_index].codes] = main_term.codes
        order = np.argsort(blocks, kind="stable")
        slot = np.empty_like(blocks)
        slot[order] = np.arange(len(blocks)) - np.searchsorted(blocks[order], blocks[order])
        extended_slots = slots | {term_index: (slot, blocks)}
        if (
            not slot.any()
            or _compute_block_width(effects, extended_slots) <= _MAX_NESTED_BLOCK_WIDTH
        ):
            slots = extended_slots
    return slots


def _compute_block_width(effects: Sequence[RandomEffects], slots: SlotsByTerm) -> int:
    return sum(
        effects[term_index].width * (int(slot.max()) + 1) for term_index, (slot, _) in slots.items()
    )
