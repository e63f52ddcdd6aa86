"""Compares brains with every layer of any model."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from brainsweep.actors.devices import free_unused, spare_memory, take_seat
from brainsweep.actors.hidden_states import hidden_states
from brainsweep.actors.models.loading import load_model, load_tokenizer
from brainsweep.actors.self_check import check_rsa
from brainsweep.actors.work import RsaUnit, Seat
from brainsweep.errors import UserError
from brainsweep.kernels.arrays import Array
from brainsweep.kernels.rsa import Brains


class RsaWorker:
    def __init__(
        self, seat: Seat, passages: Sequence[Sequence[str]], responses: Sequence[np.ndarray]
    ) -> None:
        """`responses` are (words, features), one for each subject and window."""
        self.hardware = take_seat(seat)
        self._seat, self._passages = seat, passages
        self._xp = import_module("cupy") if seat.device == "cuda" and find_spec("cupy") else np
        if self._xp is not np:
            check_rsa(self._xp)
        elif seat.device == "cuda":
            self.hardware += ", with RSA on the CPU because CuPy is not installed"
        self._responses = [self._xp.asarray(response) for response in responses]
        self._brains: Brains | None = None
        self._words = np.empty(0)

    def __call__(self, units: list[RsaUnit]) -> list[tuple[np.ndarray, list[int]]]:
        """For each unit, (responses, layers + 1) scores and the items that each response has."""
        return [self._compare(unit) for unit in units]

    def _compare(self, unit: RsaUnit) -> tuple[np.ndarray, list[int]]:
        layers, words = self._layers(unit)
        try:
            if not self._brains or not np.array_equal(self._words, words):
                self._brains, self._words = None, words
                self._brains = Brains(self._responses, words, spare_memory(self._seat) // 2)
            scores = self._brains.scores(layers)
        except ValueError as error:
            raise UserError(f"RSA of {unit.checkpoint.name}: {error}.") from error
        return scores, [int(present.sum()) for present in self._brains.present]

    def _layers(self, unit: RsaUnit) -> tuple[Array, np.ndarray]:
        device, seed = self._seat.device, unit.untrained_seed
        free_unused()
        model = load_model(
            unit.checkpoint, unit.dtype, device, generates=False, untrained_seed=seed
        )
        tokenizer = load_tokenizer(unit.checkpoint)
        states, words = hidden_states(model, tokenizer, self._passages, unit.by_token)
        del model
        free_unused()
        return self._xp.from_dlpack(states.cpu() if self._xp is np else states), words
