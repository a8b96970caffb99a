"""Compute the chase policy tables in memo: `python peer_memo.py N M HORIZON OUT.npy`.

agents.py runs this script. The value backup sums over the two outcomes of a move, which is much
faster than memo's usual sum over every next state.
"""

# ruff: noqa: F821
import json
import statistics
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from memo import memo

N, M, HORIZON = map(int, sys.argv[1:4])
TYPES, STATES, ACTIONS, OUTCOMES = jnp.arange(M), jnp.arange(N**4), jnp.arange(4), jnp.arange(2)
STEPS = jnp.array([[1, 0], [0, 1], [0, -1], [-1, 0]])


@jax.jit
def compute_action_value(j, s, a, succeeds, b_moves, next_values):
    ax, ay, bx, by = s // N**3, s // N**2 % N, s // N % N, s % N
    dx, dy = STEPS[a, 0] * succeeds, STEPS[a, 1] * succeeds
    ax, bx = jnp.clip(ax + dx * (1 - b_moves), 0, N - 1), jnp.clip(bx + dx * b_moves, 0, N - 1)
    ay, by = jnp.clip(ay + dy * (1 - b_moves), 0, N - 1), jnp.clip(by + dy * b_moves, 0, N - 1)
    home = N * N - 1 - j * (N * N // M)
    reward = 2 * N + (abs(ax - bx) + abs(ay - by)) / 2 - abs(bx - home % N) - abs(by - home // N)
    return reward + next_values[j, ((ax * N + ay) * N + bx) * N + by]


@jax.jit
def compute_advantage(j, s, a, values):
    return values[j, s, a] - values.max(axis=-1)[j, s]


@memo
def q[j: TYPES, s: STATES, a: ACTIONS](b_moves, next_values: ...):
    nature: given(succeeds in OUTCOMES, wpp=0.8 if succeeds == 1 else 0.2)
    return E[compute_action_value(j, s, a, nature.succeeds, b_moves, next_values)]


@memo
def policy[j: TYPES, s: STATES, a: ACTIONS](values: ...):
    b: knows(j, s)
    b: chooses(a in ACTIONS, wpp=exp(compute_advantage(j, s, a, values)))
    return Pr[b.a == a]


def compute_policy_tables():
    next_values = jnp.zeros((M, N**4))
    for remaining_turns in range(1, HORIZON + 1):
        b_moves = (HORIZON - remaining_turns + 1) % 2
        values = q(b_moves, next_values)
        action_probabilities = policy(values) if b_moves else 0.25
        next_values = (action_probabilities * values).sum(axis=-1)
    return action_probabilities.block_until_ready()


def measure_seconds():
    start_time = time.perf_counter()
    compute_policy_tables()
    return time.perf_counter() - start_time


print(json.dumps([measure_seconds(), statistics.median(measure_seconds() for _ in range(15))]))
np.save(sys.argv[4], compute_policy_tables())
