"""What differs between NumPy and CuPy, chosen from the arrays themselves."""

import importlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Array: TypeAlias = Any  # numpy.ndarray or cupy.ndarray
Task = TypeVar("Task")
Result = TypeVar("Result")


def on_gpu(array: Array) -> bool:
    return type(array).__module__.startswith("cupy")


def namespace(array: Array) -> Any:
    return importlib.import_module("cupy") if on_gpu(array) else np


def pair_kernels(array: Array) -> ModuleType:
    """The compiled loops over item pairs for this array's device."""
    return importlib.import_module(f"brainsweep.kernels.pairs_{'cuda' if on_gpu(array) else 'cpu'}")


def to_host(array: Array) -> np.ndarray:
    return array.get() if on_gpu(array) else np.asarray(array)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def spread(work: Callable[[Task], Result], tasks: Sequence[Task], like: Array) -> list[Result]:
    """Do the tasks on the threads that BLAS may use, so that sorts run in parallel too."""
    threads = max((lib["num_threads"] for lib in _blas().info()), default=os.cpu_count() or 1)
    lanes = 1 if on_gpu(like) else min(threads, len(tasks))
    if lanes <= 1:
        return [work(task) for task in tasks]
    with _blas().limit(limits=threads // lanes), ThreadPoolExecutor(lanes) as pool:
        return list(pool.map(work, tasks))
