"""Every analysis that needs an RSM. Each takes hidden states and gives named host arrays."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from brainsweep.actors.rsa_design import Design
from brainsweep.actors.work import Arrays
from brainsweep.kernels.agreement import mutual_scores, noise_ceilings, picture
from brainsweep.kernels.arrays import Array, namespace, spread, to_host
from brainsweep.kernels.controls import Controls
from brainsweep.kernels.measures import MEASURES
from brainsweep.kernels.permutations import block_orders, permuted_means
from brainsweep.kernels.ranks import upper_triangle
from brainsweep.kernels.rsa import Brains
from brainsweep.kernels.rsm import usable_rows

PICTURED_LAYERS = 4
ALONE, KEPT = 0.6, 1 / 3  # of the free memory for ranks: if nothing else needs any, and if it does
CUTS_MEMORY = 3 << 30  # more would save little, since each cut is ranked only once


class States(NamedTuple):
    layers: Array  # (layers + 1, items, width)
    words: np.ndarray  # (items,): each item's word

    def among(self, words: np.ndarray) -> "States":
        """`words` is (words,) bool."""
        keep = words[self.words]
        if keep.all():
            return self
        return States(self.layers[:, namespace(self.layers).asarray(keep)], self.words[keep])


class Analyses:
    def __init__(
        self, design: Design, responses: Sequence[Array], memory: Callable[[], int]
    ) -> None:
        """`responses` are (words, features). `memory` gives the bytes that are free."""
        self._design, self._responses, self._memory = design, responses, memory
        self._like, self._sample = responses[0], design.sample()
        self._kept: tuple[np.ndarray, Brains, Controls] | None = None

    def __call__(self, name: str, *models: States) -> Arrays:
        if name in MEASURES:
            return {"score": MEASURES[name](self._prepared(models[0].words)[0], models[0].layers)}
        if name in self._design.cuts:
            return self._by_cut(name, *models)
        return getattr(self, name)(*models)

    def _brains(
        self, responses: Sequence[Array], items: np.ndarray | None = None, share: float = KEPT
    ) -> Brains:
        return Brains(responses, items, int(self._memory() * share), geometry=self._design.geometry)

    def _of_words(self, words: np.ndarray, share: float = KEPT) -> Brains:
        responses, (rows, items) = self._responses, np.unique(words, return_inverse=True)
        if len(rows) < len(self._like):
            responses = [response[namespace(self._like).asarray(rows)] for response in responses]
        return self._brains(responses, items, share)

    def _prepared(self, words: np.ndarray) -> tuple[Brains, Controls]:
        """The last are kept, with their ranks, for the next analysis of the same items."""
        if self._kept is None or not np.array_equal(self._kept[0], words):
            self._kept = None
            blocks = np.unique(self._design.blocks[words], return_inverse=True)[1]
            controls = Controls(self._design.confounds.at(words), blocks, self._like)
            self._kept = words, self._of_words(words), controls
        return self._kept[1:]

    def _controlled(self, states: States) -> Arrays:
        """Scores are (1 + blocks, responses, layers + 1): with every block, then without each."""
        layers, words = states.among(self._sample)
        brains, controls = self._prepared(words)
        plain, partial = controls.scores(brains, layers)
        return {"score": plain, "partial_score": partial, "n_items": np.sum(brains.present, axis=1)}

    def passage(self, states: States) -> Arrays:
        """The plain score is of every word, however large the study."""
        if self._sample.all():
            return self._controlled(states)
        scores, counts = self._of_every_word(states)  # first, so that the sample's ranks are kept
        found = self._controlled(states)
        found["score"][0] = scores
        return found | {"n_items": counts}

    def _of_every_word(self, states: States) -> tuple[np.ndarray, np.ndarray]:
        self._kept = None
        brains = self._of_words(states.words, ALONE)
        return brains.scores(states.layers), np.sum(brains.present, axis=1)

    no_later_word = _controlled  # which differs in its states alone

    def no_sentence_ends(self, states: States) -> Arrays:
        return self._controlled(states.among(~self._design.ends_sentence))

    def null(self, states: States) -> Arrays:
        """(1 + permutations, windows, layers + 1) means over subjects. The first is in order."""
        design, (layers, words) = self._design, states.among(self._sample)
        brains, controls = self._prepared(words)
        runs = np.unique(words // design.run_length, return_inverse=True)[1]
        orders = block_orders(runs, design.permutations, np.random.default_rng(design.seed))
        windows = [index % design.windows for index in range(len(self._responses))]
        return {
            name: permuted_means(brains, windows, layers, orders, given).astype(np.float32)
            for name, given in (("score", None), ("partial_score", controls))
        }

    def _by_cut(self, name: str, states: States) -> Arrays:
        """(cuts, layers + 1), with NaN for a cut that is flat, as a reference channel is."""
        layers, words = states.among(self._sample)
        rows, items = np.unique(words, return_inverse=True)
        chosen = namespace(self._like).asarray(rows) if len(rows) < len(self._like) else slice(None)
        parts = [
            self._responses[response].reshape(len(self._like), count, -1)[
                chosen, channels.start : channels.stop, samples.start : samples.stop
            ]
            for response, count, channels, samples in self._design.cuts[name]
        ]
        sound = np.flatnonzero(np.sum(spread(usable_rows, parts, self._like), axis=1) >= 3)
        scores, memory = np.full((len(parts), len(layers)), np.nan), self._memory() // 2
        if sound.size:
            own, geometry = [parts[index] for index in sound], self._design.geometry
            brains = Brains(own, items, min(memory, CUTS_MEMORY), geometry=geometry)
            scores[sound] = brains.scores(layers)
        return {"score": scores}

    def _confound_scores(self, brains: Brains, words: np.ndarray) -> np.ndarray:
        confounds = self._design.confounds.at(words)
        rsms = (confounds.rsm(name, self._like) for name in confounds.names)
        return brains.scores(list(rsms))

    def model(self, states: States) -> Arrays:
        """A model by itself: (layers + 1, confounds) scores, and pictures of a few layers."""
        states = states.among(self._sample)
        layers = self._brains(list(states.layers))
        shown = np.unique(np.linspace(1, len(states.layers) - 1, PICTURED_LAYERS).round())
        pictures = [picture(layers.sort_brain(int(k)), layers.count) for k in shown]
        confounds = self._confound_scores(layers, states.words)
        return {"confounds": confounds, "layers": shown, "pictures": np.stack(pictures)}

    def brains(self) -> Arrays:
        """The brains by themselves: ceilings, confounds, and the windows against each other."""
        count, words = self._design.windows, np.flatnonzero(self._sample)
        brains = self._prepared(words)[0]
        confounds = self._confound_scores(brains, words)
        everyone = range(len(self._responses))
        between = [
            mutual_scores(brains.only(range(first, first + count))) for first in everyone[::count]
        ]
        windows = (brains.only(everyone[window::count]) for window in range(count))
        bounds, pictures = zip(*map(noise_ceilings, windows), strict=True)
        return {
            "confounds": confounds,  # (responses, confounds)
            "windows": np.stack(between),  # (subjects, windows, windows)
            "ceilings": np.stack(bounds, axis=1),  # (subjects, windows, 2)
            "pictures": np.stack(pictures),
        }

    def between_models(self, *models: States) -> Arrays:
        """For each pair `a,b` of the models, (layers of a, layers of b)."""
        layers = [model.among(self._sample).layers for model in models]
        return {
            f"{a},{b}": self._brains(list(layers[a])).scores(layers[b])
            for a, b in combinations(range(len(models)), 2)
        }

    def export(self, *models: States) -> Arrays:
        """(RSMs, pairs) distances, NaN for a missing word: the brains', then each model's."""
        upper, xp = upper_triangle(len(self._like), self._like), namespace(self._like)

        def distances(features: Array) -> np.ndarray:
            usable = usable_rows(features)
            matrix = self._design.geometry.rsm(features, usable).distances()
            matrix[xp.asarray(~usable)] = matrix[:, xp.asarray(~usable)] = np.nan
            return to_host(matrix[upper]).astype(np.float32)

        sources = [self._responses, *(model.layers for model in models)]
        return {str(n): np.stack([distances(x) for x in own]) for n, own in enumerate(sources)}
