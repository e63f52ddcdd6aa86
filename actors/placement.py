"""How large each worker is, given the machines that a cluster has or can start."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from brainsweep.actors.jobs import Job
from brainsweep.actors.work import Device

CPUS_BESIDE_A_GPU = 2
MEMORY_PER_CPU = 3 << 30  # assumed of a machine that is not up yet


@dataclass(frozen=True)
class Machine:
    cpus: int
    gpus: int
    memory: float | None  # bytes
    count: int = 1


class Request(NamedTuple):
    cpus: int
    gpus: float


@dataclass(frozen=True)
class Placement:
    device: Device
    machines: Sequence[Machine]
    workers: float = math.inf
    gpus_per_worker: float = 1.0
    wait_seconds: float = math.inf
    sends_folders: bool = False

    def request(self, job: Job) -> Request:
        """On CPUs, as many workers as memory holds. A machine's cores are divided among them."""
        if self.device == "cuda":
            per_gpu = min(m.cpus / m.gpus for m in self.machines if m.gpus)
            cpus = min(CPUS_BESIDE_A_GPU, int(per_gpu * self.gpus_per_worker))
            return Request(cpus, self.gpus_per_worker)
        largest = max(self.machines, key=lambda machine: machine.cpus)
        fit = max(1, int((largest.memory or largest.cpus * MEMORY_PER_CPU) / job.memory))
        wanted = int(min(fit, self.workers, len(job.units)))
        crowded = largest.cpus // (fit + 1)  # with so few CPUs each, Ray would place one too many
        return Request(max(largest.cpus // wanted, crowded + 1), 0)

    def room(self, request: Request) -> int:
        """The most workers of that size that can run at once."""
        fits = (
            m.count * (m.gpus * int(1 / request.gpus) if request.gpus else m.cpus // request.cpus)
            for m in self.machines
        )
        return int(max(1, min(self.workers, sum(fits))))
