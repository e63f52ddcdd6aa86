"""Attention on the CPU: compiled loops that read only the keys which exist."""

import math

import numba
import numpy as np
import torch
from torch import Tensor

from brainsweep.actors.decoding.attention import Attention, Capacity, LayerAttention
from brainsweep.actors.decoding.beams import Slots
from brainsweep.actors.models.blocks import Heads, Network
from brainsweep.kernels import attention as kernels
from brainsweep.kernels.simd import WIDTH

_NO_BIAS = np.empty((0, 0), dtype=np.float32)


def _array(tensor: Tensor) -> np.ndarray:
    tensor = tensor.contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _zeros(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """From NumPy, which asks for huge pages and leaves untouched ones unmapped."""
    spare = np.zeros(math.prod(shape) + 64, _array(torch.empty(0, dtype=dtype)).dtype)
    return torch.from_numpy(kernels.aligned(spare)).view(dtype).view(shape)


def _mixed(projected: Tensor, heads: Heads) -> Tensor:
    return torch.empty(*projected.shape[:2], heads.widths[0], dtype=torch.float32)


class RaggedAttention(Attention):
    fixed_shapes, rows, tokens = False, 192, 1024

    def __init__(self, network: Network, capacity: Capacity, beams: int) -> None:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        torch.set_num_threads(threads)  # starting Numba's pool resets OpenMP's count
        self._heads = heads = network.decoder.blocks[0].heads
        each = (len(network.decoder.blocks), capacity.slots, heads.shared)
        size, source = kernels.padded(heads.size), kernels.padded(capacity.source)
        self._keys = _array(_zeros((*each, source // WIDTH * heads.size, WIDTH), network.dtype))
        self._values = _array(_zeros((*each, source, size), network.dtype))
        self._history = _zeros((*each, 2, beams, capacity.history, size), network.dtype)
        self._lengths = np.zeros(capacity.slots, dtype=np.int64)

    @staticmethod
    def whole(projected: Tensor, heads: Heads, bias: Tensor | None, causal: bool) -> Tensor:
        out, table = _mixed(projected, heads), _NO_BIAS if bias is None else bias.numpy()
        shared, size, scale = heads.shared, heads.size, heads.scale
        kernels.attend(_array(projected), shared, size, scale, table, causal, out.numpy())
        return out.to(projected.dtype)

    def store_source(self, layer: int, slots: Tensor, keys_values: Tensor) -> None:
        self._lengths[slots.numpy()] = keys_values.shape[1]
        keys, values = self._keys[layer], self._values[layer]
        kernels.store_source(_array(keys_values), slots.numpy(), self._heads.size, keys, values)

    def store_prompt(self, layer: int, slots: Tensor, projected: Tensor) -> None:
        heads, (batch, tokens, _) = self._heads, projected.shape
        parts = projected[..., heads.widths[0] :].view(batch, tokens, 2, heads.shared, heads.size)
        self._history[layer][slots, :, :, 0, :tokens, : heads.size] = parts.permute(0, 3, 2, 1, 4)

    def over_source(self, slots: Slots) -> LayerAttention:
        chosen = np.asarray(slots)

        def attend(layer: int, heads: Heads, queries: Tensor) -> Tensor:
            out, source = _mixed(queries, heads), (self._keys[layer], self._values[layer])
            kernels.attend_source(
                _array(queries), chosen, heads.scale, *source, self._lengths, out.numpy()
            )
            return out.to(queries.dtype)

        return attend

    def over_history(
        self, slots: Slots, positions: Tensor, ancestry: Tensor, bias: Tensor | None
    ) -> LayerAttention:
        chosen, history = np.asarray(slots), _array(self._history)
        step = (ancestry.numpy(), positions.numpy(), _NO_BIAS if bias is None else bias.numpy())

        def attend(layer: int, heads: Heads, projected: Tensor) -> Tensor:
            out, size, scale = _mixed(projected, heads), heads.size, heads.scale
            kernels.attend_history(
                _array(projected), chosen, size, scale, history[layer], *step, out.numpy()
            )
            return out.to(projected.dtype)

        return attend
