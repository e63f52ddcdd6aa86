"""A queue of units for one kind of worker, and what becomes of a unit that fails."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from brainsweep.actors.work import Checkpoint, Seat, start_worker
from brainsweep.errors import UserError

ERRORS_PER_UNIT = 2
LOSSES_PER_UNIT = 5  # a lost machine is seldom the unit's fault
HOPELESS = 3  # units given up before any succeeds: the fault is then not theirs
log = logging.getLogger("brainsweep")


@dataclass(eq=False)
class Job:
    name: str
    worker: str  # module:Class
    arguments: tuple[Any, ...]
    units: Sequence[Any]
    # Stores a result, perhaps on one of several threads. True ends the job early.
    deliver: Callable[[list[Any], Any], bool | None]
    memory: int  # bytes that one worker needs
    checkpoints: Collection[Checkpoint] = ()
    batch: int = 1  # units in one call
    smallest_batch: int = 1  # below which a call would leave its device partly idle
    size: Callable[[Any], int] = lambda unit: 1  # a unit's worth of progress
    pack: Callable[[Any], Any] = lambda unit: unit  # adds bulky data, just before a unit is sent
    give_up: Callable[[Any, str], str] | None = None  # names the unit; without it the run ends
    proven: bool = False  # whether units like these have succeeded in an earlier run
    done: int = 0
    running: int = 0
    failures: list[str] = field(default_factory=list)
    seconds: float = 0  # from the first call to the latest result
    hardware: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.total = self._sized(self.units)
        self._queue = deque(self.units)
        self._suspects: deque[Any] = deque()  # from a failed call, so each now goes alone
        self._strikes: Counter[tuple[int, bool]] = Counter()
        self._ended, self._began = False, 0.0
        self._starts = count(0, 0.618)  # any number of these spread evenly modulo 1

    def _sized(self, units: Sequence[Any]) -> int:
        return sum(map(self.size, units))

    @property
    def calls_waiting(self) -> int:
        return 0 if self._ended else math.ceil(len(self._queue) / self.batch) + len(self._suspects)

    def workers_wanted(self, one_per_unit: bool) -> int:
        """More workers that would have something to do. A GPU is worth only a whole batch."""
        if self._ended:
            return 0
        return len(self._queue) + len(self._suspects) if one_per_unit else self.calls_waiting

    @property
    def finished(self) -> bool:
        return self._ended or not (self.calls_waiting or self.running)

    def take(self, workers: int = 1, *, first: bool = False) -> list[Any]:
        """The next call's units. Calls shrink near the end, so that the workers end together.

        Workers' `first` calls differ in size, so that their results do not all arrive at once.
        """
        most = math.ceil(self.batch * (1 - next(self._starts) % 1)) if first else self.batch
        share = max(self.smallest_batch, min(most, math.ceil(len(self._queue) / workers)))
        source, size = (self._suspects, 1) if self._suspects else (self._queue, share)
        units = [source.popleft() for _ in range(min(size, len(source)))]
        self.running += self._sized(units)
        self._began = self._began or time.monotonic()
        return units

    def succeed(self, units: list[Any], enough: bool | None) -> None:
        """Call once `deliver` has returned, with its answer."""
        self._ended = self._ended or bool(enough)
        self.running -= self._sized(units)
        self.done += self._sized(units)
        self.seconds = time.monotonic() - self._began
        if self._ended:
            self.total = self.done

    def fail(self, units: list[Any], error: BaseException, *, lost: bool = False) -> None:
        """`lost` means that the worker died, and did not raise."""
        if isinstance(error, UserError):
            raise error
        self.running -= self._sized(units)
        reason = "its worker died" if lost else f"{type(error).__name__}: {error}"
        self._strikes.update((id(unit), lost) for unit in units)
        strikes = self._strikes[id(units[0]), lost]
        if lost and strikes == 1:
            self._queue.extendleft(reversed(units))
        elif len(units) > 1 or strikes < (LOSSES_PER_UNIT if lost else ERRORS_PER_UNIT):
            self._suspects.extend(units)
        else:
            hopeless = len(self.failures) + 1 >= min(HOPELESS, len(self.units))
            if self.give_up is None or (hopeless and not (self.done or self.proven)):
                raise (_starved(self.name) if lost else error)
            self.total -= self.size(units[0])
            self.failures.append(f"{self.give_up(units[0], reason)} is left out: {reason}")
            log.warning("%s: %s", self.name, self.failures[-1])
            return
        log.warning("%s: a call will be tried again, because %s", self.name, reason)


def _starved(name: str) -> UserError:
    return UserError(
        f"{name}: its workers keep dying, most likely for lack of memory. "
        "Run with fewer --workers, or with --debug to see the fault."
    )


def run_here(jobs: Sequence[Job], seat: Seat, tick: Callable[[], None]) -> None:
    """Do the jobs in this process, with the same workers that Ray would hold."""
    for job in jobs:
        worker = start_worker(job.worker, seat, job.arguments)
        job.hardware[worker.hardware] += 1
        while job.calls_waiting:
            units = job.take()
            tick()
            try:
                result = worker(list(map(job.pack, units)))
            except Exception as error:
                job.fail(units, error)
            else:
                job.succeed(units, job.deliver(units, result))
        tick()
        del worker
