"""Compares brains with every layer of any model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from brainsweep.actors.analyses import Analyses, States
from brainsweep.actors.devices import free_unused, spare_memory, take_seat
from brainsweep.actors.hidden_states import encoder_of, hidden_states
from brainsweep.actors.models.linear import prepack
from brainsweep.actors.models.loading import load_model, load_tokenizer
from brainsweep.actors.rsa_design import Design
from brainsweep.actors.self_check import check_rsa
from brainsweep.actors.work import Arrays, RsaUnit, Seat, Weights
from brainsweep.errors import UserError


class RsaWorker:
    def __init__(self, seat: Seat, design: Design, responses: Sequence[np.ndarray]) -> None:
        """`responses` are (words, features), one for each subject and window."""
        self.hardware = take_seat(seat)
        self._seat, self._design = seat, design
        self._xp = import_module("cupy") if seat.device == "cuda" and find_spec("cupy") else np
        if self._xp is not np:
            check_rsa(self._xp)
        elif seat.device == "cuda":
            self.hardware += ", with RSA on the CPU because CuPy is not installed"
        placed = [self._xp.asarray(response) for response in responses]
        where = replace(seat, device="cpu") if self._xp is np else seat  # holds the ranks
        self._analyse = Analyses(design, placed, partial(spare_memory, where))

    def __call__(self, units: list[RsaUnit]) -> list[dict[str, Arrays]]:
        """For each unit, the result of each of its analyses."""
        return [self._results(unit) for unit in units]

    def _results(self, unit: RsaUnit) -> dict[str, Arrays]:
        models = [self._states(weights, unit) for weights in unit.weights]
        free_unused()
        try:
            return {name: self._analyse(name, *models) for name in unit.analyses}
        except ValueError as error:
            names = ", ".join(weights.checkpoint.name for weights in unit.weights)
            raise UserError(f"RSA of {names or 'the brain data'}: {error}.") from error

    def _states(self, weights: Weights, unit: RsaUnit) -> States:
        device, seed = self._seat.device, weights.untrained_seed
        free_unused()
        model = load_model(
            weights.checkpoint, weights.dtype, device, generates=False, untrained_seed=seed
        )
        prepack(encoder_of(model))
        tokenizer, design = load_tokenizer(weights.checkpoint), self._design
        wanted = design.sample() if unit.preceding else None
        layers, words = hidden_states(
            model, tokenizer, design.passages, unit.by_token, unit.preceding, wanted
        )
        return States(self._xp.from_dlpack(layers.cpu() if self._xp is np else layers), words)
