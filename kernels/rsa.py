"""Spearman's rho between every brain's RSM and every layer's, as matrix products of ranks."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainsweep.kernels.arrays import Array, namespace, on_gpu, spread, to_host
from brainsweep.kernels.ranks import MAX_ITEMS, SortedPairs, Subset, pair_count
from brainsweep.kernels.rsm import COSINE, Geometry, Rsm, usable_rows

MEMORY = 4 << 30
LAYERS_AT_ONCE = 32
CHUNK = 1 << 15  # pairs summed in float32 before float64 takes over


@dataclass(frozen=True)
class Ranked:
    """RSMs ranked among the same pairs, such as those of brains that lack the same items."""

    members: list[int]
    subset: Subset
    ranks: Array  # (members, pairs)
    norms: Array  # (members,)


class Brains:
    """Brain responses, each (rows, features), ranked once for any number of layers.

    A row that is all zero or not finite is an item which that brain lacks. `items` gives each
    item's row, where they differ. When the ranks outgrow half of `memory`, the brains take turns.
    `order` makes what has the method `rank` from an RSM.
    """

    def __init__(
        self,
        responses: Sequence[Array],
        items: np.ndarray | None = None,
        memory: int = MEMORY,
        *,
        geometry: Geometry = COSINE,
        order: Callable[[Rsm], Any] = SortedPairs,
    ) -> None:
        self.responses, self.items, self.like = responses, items, responses[0]
        self.geometry, self.memory, self._order = geometry, memory, order
        self.count = len(self.like) if items is None else len(items)
        if self.count > MAX_ITEMS:
            raise ValueError(f"RSA takes at most {MAX_ITEMS:,} items, not {self.count:,}")
        self.usable = spread(usable_rows, responses, self.like)
        self.present = [rows if items is None else rows[items] for rows in self.usable]
        for index, present in enumerate(self.present):
            if present.sum() < 3:
                raise ValueError(f"brain {index} has {present.sum()} usable items; RSA needs 3")
        self.pairs = pair_count(self.count)
        self._brains_at_once = max(1, memory // 2 // (4 * self.pairs))
        self._layers_at_once = min(LAYERS_AT_ONCE, max(1, memory // 2 // (16 * self.pairs)))
        self._kept: list[Ranked] = []

    def scores(self, layers: Sequence[Array | Rsm]) -> np.ndarray:
        """(brains, layers) float64. NaN where all of an RSM's similarities are equal."""
        scores = np.empty((len(self.responses), len(layers)))
        for own, other in self.meetings(layers):
            products = to_host(inner_products(own.ranks, other.ranks))
            with np.errstate(invalid="ignore"):
                rho = products / to_host(own.norms[:, None] * other.norms)
            scores[np.ix_(own.members, other.members)] = rho
        return scores.clip(-1, 1)

    def meetings(self, layers: Sequence[Array | Rsm]) -> Iterator[tuple[Ranked, Ranked]]:
        """Some brains, and some layers ranked among their pairs, until all have met."""
        ranks = self.room(min(self._layers_at_once, len(layers)))
        starts, orders = range(0, len(layers), self._layers_at_once), list[SortedPairs]()
        for groups in self.turns():
            for start in starts:
                block = list(range(start, min(start + self._layers_at_once, len(layers))))
                orders = orders or spread(lambda i: self.sort_layer(layers[i], i), block, self.like)
                for group in groups:
                    norms = rank_all(orders, group.subset, ranks)
                    yield group, Ranked(block, group.subset, ranks[: len(block)], norms)
                if len(starts) > 1:  # a lone block stays sorted for every turn
                    orders.clear()

    def only(self, members: Sequence[int]) -> "Brains":
        """Those brains, with any ranks that are kept of them."""
        part = copy(self)
        part.responses = [self.responses[index] for index in members]
        part.usable = [self.usable[index] for index in members]
        part.present = [self.present[index] for index in members]
        part._kept = []
        for group in self._kept:
            if rows := [at for at, index in enumerate(group.members) if index in members]:
                own = [members.index(group.members[at]) for at in rows]
                chosen = namespace(self.like).asarray(rows)
                part._kept.append(
                    Ranked(own, group.subset, group.ranks[chosen], group.norms[chosen])
                )
        return part

    def sort_brain(self, index: int) -> SortedPairs:
        return self._order(self.geometry.rsm(self.responses[index], self.usable[index], self.items))

    def sort_layer(self, layer: Array | Rsm, index: int) -> SortedPairs:
        if isinstance(layer, Rsm):
            return self._order(layer)
        usable = usable_rows(layer)
        lacking = np.flatnonzero(~usable & np.any(self.present, axis=0))
        if lacking.size:
            raise ValueError(f"layer {index} is all zero or not finite at item {lacking[0]}")
        return self._order(self.geometry.rsm(layer, usable))

    def turns(self) -> Iterator[list[Ranked]]:
        """The ranked brains, as many at a time as fit. Each turn overwrites the one before."""
        everyone = range(len(self.responses))
        if len(everyone) <= self._brains_at_once:
            self._kept = self._kept or self._rank(everyone, self.room(len(everyone)))
            yield self._kept
            return
        room = self.room(self._brains_at_once)
        for start in everyone[:: self._brains_at_once]:
            groups = self._rank(everyone[start : start + self._brains_at_once], room)
            yield groups
            groups.clear()

    def room(self, count: int) -> Array:
        """For the ranks of that many RSMs."""
        return namespace(self.like).empty((count, self.pairs), dtype=np.float32)

    def _rank(self, brains: range, room: Array) -> list[Ranked]:
        xp = namespace(self.like)
        alike: dict[bytes, list[int]] = {}
        for index in brains:
            alike.setdefault(self.present[index].tobytes(), []).append(index)
        groups = []
        for members in alike.values():
            subset = Subset.of(self.present[members[0]], self.like)
            groups.append(Ranked(members, subset, room[: len(members)], xp.empty(len(members))))
            room = room[len(members) :]

        def rank(place: tuple[Ranked, int]) -> None:
            group, at = place
            group.norms[at] = self.sort_brain(group.members[at]).rank(group.subset, group.ranks[at])

        places = [(group, at) for group in groups for at in range(len(group.members))]
        places.sort(key=lambda place: -self.responses[place[0].members[place[1]]].size)
        for start in range(0, len(places), self._layers_at_once):
            spread(rank, places[start : start + self._layers_at_once], self.like)
        return groups


def rank_all(orders: Sequence[SortedPairs], subset: Subset, out: Array) -> Array:
    """Fill the first rows of (at least len(orders), pairs) with ranks, and return their norms."""
    norms = namespace(out).empty(len(orders))

    def rank(index: int) -> None:
        norms[index] = orders[index].rank(subset, out[index])

    spread(rank, range(len(orders)), out)
    return norms


def inner_products(left: Array, right: Array) -> Array:
    """(a, pairs) × (b, pairs) → (a, b) in float64."""
    if on_gpu(left):  # few launches matter more there than the cost of float64
        total = namespace(left).zeros((len(left), len(right)))
        for start in range(0, left.shape[1], 1 << 20):
            part = slice(start, start + (1 << 20))
            total += left[:, part].astype(np.float64) @ right[:, part].astype(np.float64).T
        return total
    parts = [slice(start, start + CHUNK) for start in range(0, left.shape[1], CHUNK)]
    sums = spread(lambda part: left[:, part] @ right[:, part].T, parts, left)
    return np.sum(sums, axis=0, dtype=np.float64)
