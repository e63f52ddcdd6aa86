"""Attention on the CPU, over unpadded keys.

Projections arrive as (batch, tokens, columns): queries in the first columns, and keys then values
in the last. A head's keys are packed as (blocks, size, WIDTH) and its values as (tokens, padded
size), so that scores and weighted values are the same four-row product.
`bias` is (heads, 2 × reach + 1), indexed by key position − query position + reach; it may be empty.
"""

from typing import TypeAlias

import numpy as np
from numba import njit, prange, uint64

from brainsweep.kernels.simd import (
    WIDTH,
    exp,
    fma,
    larger,
    largest,
    load,
    splat,
    store,
    total,
    widen,
)

Floats: TypeAlias = np.ndarray
Ints: TypeAlias = np.ndarray
ROWS = 4


@njit(cache=True, inline="always")
def padded(size: int) -> int:
    return (size + WIDTH - 1) // WIDTH * WIDTH


@njit(cache=True, inline="always")
def _product(
    left: Floats, right: Floats, start: int, stride: int, depth: int, out: Floats, column: int
) -> None:
    """out[:, column : column + WIDTH] = left[:, :depth] @ rows of `right` that are stride apart."""
    a = b = c = d = splat(0)
    for k in range(depth):
        row, at = load(right, start + k * stride), uint64(k)
        a = fma(splat(left[0, at]), row, a)
        b = fma(splat(left[1, at]), row, b)
        c = fma(splat(left[2, at]), row, c)
        d = fma(splat(left[3, at]), row, d)
    store(out, column, a)
    store(out, out.shape[1] + column, b)
    store(out, 2 * out.shape[1] + column, c)
    store(out, 3 * out.shape[1] + column, d)


@njit(cache=True)
def _weigh(scores: Floats, seen: int, end: int, bias: Floats, head: int, query: int) -> np.float32:
    """Turn scores[:seen] into softmax weights, zero up to `end`; return what normalises them."""
    if bias.size:
        offsets = bias[head, bias.shape[1] // 2 - query :]
        for j in range(seen):
            scores[j] += offsets[j]
    scores[seen:end] = -np.inf
    peak, mass = splat(-np.inf), splat(0)
    for j in range(0, end, WIDTH):
        peak = larger(load(scores, j), peak)
    peak = splat(largest(peak))
    for j in range(0, end, WIDTH):
        weights = exp(load(scores, j) - peak)
        store(scores, j, weights)
        mass = mass + weights
    return np.float32(1) / total(mass)


@njit(cache=True)
def aligned(spare: Floats) -> Floats:
    """All but 64 elements, from the first cache line: a load across two lines costs double."""
    start = (-np.int64(spare.ctypes.data) % 64) // spare.itemsize
    return spare[start : start + len(spare) - 64]


@njit(cache=True)
def _zeros(rows: int, columns: int, like: Floats) -> Floats:
    return aligned(np.zeros(rows * columns + 64, like.dtype)).reshape(rows, columns)


@njit(cache=True)
def _pack(
    projected: Floats, head: int, shared: int, size: int, keys: Floats, values: Floats
) -> None:
    """Copy one head of (tokens, columns) into keys (blocks × size, WIDTH) and values."""
    key_column = projected.shape[1] - (2 * shared - head) * size
    for token in range(len(projected)):
        key, value = projected[token, key_column:], projected[token, key_column + shared * size :]
        block, lane, target = keys[token // WIDTH * size :], uint64(token % WIDTH), values[token]
        for k in range(size):
            block[k, lane] = key[k]
        for k in range(size):
            target[k] = value[k]


@njit(cache=True, error_model="numpy")
def _attend_head(
    projected: Floats,
    head: int,
    size: int,
    scale: float,
    keys: Floats,
    values: Floats,
    length: int,
    bias: Floats,
    causal: bool,
    out: Floats,
) -> None:
    """One head's attention for the queries of (tokens, columns), into (tokens, heads × size)."""
    queries, scores = _zeros(ROWS, size, out), _zeros(ROWS, padded(length), out)
    mixed, factors = _zeros(ROWS, padded(size), out), np.empty(ROWS, np.float32)
    for first in range(0, len(projected), ROWS):
        rows = min(ROWS, len(projected) - first)
        visible = first + rows if causal else length
        for r in range(rows):
            query = projected[first + r, head * size :]
            for k in range(size):
                queries[r, k] = widen(query[k]) * np.float32(scale)
        for j in range(0, visible, WIDTH):
            _product(queries, keys, j * size, WIDTH, size, scores, j)
        for r in range(rows):
            seen = first + r + 1 if causal else length
            factors[r] = _weigh(scores[r], seen, padded(visible), bias, head, first + r)
        for k in range(0, size, WIDTH):
            _product(scores, values, k, padded(size), visible, mixed, k)
        for r in range(rows):
            target, factor = out[first + r, head * size :], factors[r]
            for k in range(size):
                target[k] = mixed[r, k] * factor


@njit(cache=True, parallel=True)
def attend(
    projected: Floats, shared: int, size: int, scale: float, bias: Floats, causal: bool, out: Floats
) -> None:
    """Self-attention of whole sequences. `shared` counts the heads of keys and values."""
    batch, length, _ = projected.shape
    group = out.shape[2] // size // shared
    for task in prange(batch * shared):
        b, source = np.int64(task) // shared, np.int64(task) % shared
        keys = _zeros(padded(length) // WIDTH * size, WIDTH, projected)
        values = _zeros(length, padded(size), projected)
        _pack(projected[b], source, shared, size, keys, values)
        for h in range(source * group, (source + 1) * group):
            _attend_head(projected[b], h, size, scale, keys, values, length, bias, causal, out[b])


@njit(cache=True, parallel=True)
def store_source(projected: Floats, slots: Ints, size: int, keys: Floats, values: Floats) -> None:
    """Pack each sequence into its slot of keys and values, both (slots, heads, ...)."""
    heads = keys.shape[1]
    for task in prange(len(slots) * heads):
        b, h = np.int64(task) // heads, np.int64(task) % heads
        _pack(projected[b], h, heads, size, keys[slots[b], h], values[slots[b], h])


@njit(cache=True, parallel=True)
def attend_source(
    queries: Floats,
    slots: Ints,
    scale: float,
    keys: Floats,
    values: Floats,
    lengths: Ints,
    out: Floats,
) -> None:
    """Cross-attention. All of a slot's beams read its one copy of the source."""
    heads = keys.shape[1]
    size, none = out.shape[2] // heads, np.empty((0, 0), np.float32)
    for task in prange(len(slots) * heads):
        b, h = np.int64(task) % len(slots), np.int64(task) // len(slots)
        s = slots[b]
        _attend_head(
            queries[b], h, size, scale, keys[s, h], values[s, h], lengths[s], none, False, out[b]
        )


@njit(cache=True, error_model="numpy")
def _attend_ancestors(
    projected: Floats,
    heads: range,
    size: int,
    scale: float,
    history: Floats,
    ancestry: Ints,
    at: int,
    bias: Floats,
    out: Floats,
) -> None:
    """One slot's beams, each over its own line through history (2, beams, tokens, padded size)."""
    _, beams, capacity, width = history.shape
    query, mixed = _zeros(1, width, out)[0], _zeros(1, width, out)[0]
    scores, values = _zeros(1, padded(at + 1), out)[0], history[1]
    for head in heads:
        for beam in range(beams):
            own, line = projected[beam, head * size :], ancestry[beam]
            for k in range(size):
                query[k] = widen(own[k]) * np.float32(scale)
            for t in range(at + 1):
                start, products = (line[t] * capacity + t) * width, splat(0)
                for k in range(0, width, WIDTH):
                    products = fma(load(query, k), load(history, start + k), products)
                scores[t] = total(products)
            factor = _weigh(scores, at + 1, len(scores), bias, head, at)
            for k in range(0, width, WIDTH):
                sums = splat(0)
                for t in range(at + 1):
                    value = load(values, (line[t] * capacity + t) * width + k)
                    sums = fma(splat(scores[t]), value, sums)
                store(mixed, k, sums * splat(factor))
            target = out[beam, head * size :]
            for k in range(size):
                target[k] = mixed[k]


@njit(cache=True, parallel=True)
def attend_history(
    projected: Floats,
    slots: Ints,
    size: int,
    scale: float,
    history: Floats,
    ancestry: Ints,
    positions: Ints,
    bias: Floats,
    out: Floats,
) -> None:
    """Append each beam's key and value to history (slots, shared, 2, beams, ...), then attend."""
    shared, beams = history.shape[1], history.shape[3]
    group = out.shape[2] // size // shared
    for task in prange(len(slots) * shared):
        b, source = np.int64(task) % len(slots), np.int64(task) // len(slots)
        own, at = history[slots[b], source], positions[b]
        for part in range(2):
            column = projected.shape[2] - ((2 - part) * shared - source) * size
            for beam in range(beams):
                new, target = projected[b, beam, column:], own[part, beam, at]
                for k in range(size):
                    target[k] = new[k]
        heads = range(source * group, (source + 1) * group)
        _attend_ancestors(projected[b], heads, size, scale, own, ancestry[b], at, bias, out[b])
