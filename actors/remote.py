"""Runs jobs on Ray actors, which are asked for while work waits and released when it ends."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
import ray

from brainsweep.actors import folders
from brainsweep.actors.jobs import Job, log
from brainsweep.actors.placement import Placement, Request
from brainsweep.actors.work import Checkpoint, Device, Seat, Worker, start_worker
from brainsweep.errors import UserError

PENDING_AT_ONCE = 256  # requests that the autoscaler sees
FAILED_STARTS = 5
WRITERS = 8  # threads that store results, so that no worker waits for the disk or for S3
Parcels = dict[Checkpoint, dict[str, list[Any]]]  # each folder's files, as references to chunks


class Host:
    """Holds one worker at a time. Taking another job costs no new process and no imports."""

    worker: Worker | None = None

    def arrive(self) -> None:
        pass

    def load(
        self, path: str, device: Device, request: Request, arguments: Any, sent: Parcels
    ) -> str:
        self.worker = None
        for checkpoint, files in sent.items():
            folders.receive(checkpoint, {name: map(ray.get, refs) for name, refs in files.items()})
        seat = Seat(device, max(1, request.cpus), request.gpus or _memory_share(request.cpus))
        self.worker = start_worker(path, seat, arguments)
        return self.worker.hardware

    def work(self, units: list[Any]) -> Any:
        assert self.worker
        return self.worker(units)


def _memory_share(cpus: int) -> float:
    """Ray knows a container's limit, where psutil sees the whole machine."""
    node_id = ray.get_runtime_context().get_node_id()
    own = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == node_id)
    allowed = own["memory"] + own.get("object_store_memory", 0)
    return cpus / own["CPU"] * min(1, allowed / psutil.virtual_memory().total)


@dataclass(eq=False)
class _Actor:
    """Waiting for a machine (no job), loading (no units), or working."""

    handle: Any
    request: Request
    attempt: int  # the starts that had failed when it was requested
    job: Job | None = None
    units: list[Any] = field(default_factory=list)


class Pool:
    def __init__(self, jobs: Sequence[Job], placement: Placement) -> None:
        self._jobs, self._placement, self._host = jobs, placement, ray.remote(Host)
        self._requests = {job: placement.request(job) for job in jobs}
        self._arguments = {job: ray.put(job.arguments) for job in jobs}
        sent = {
            c for job in jobs for c in job.checkpoints if c.is_folder and placement.sends_folders
        }
        self._parcels: Parcels = {checkpoint: _parcel(checkpoint) for checkpoint in sent}
        self._failed_starts = 0
        self._calls: dict[Any, _Actor] = {}  # every actor has exactly one call outstanding
        self._writers = ThreadPoolExecutor(WRITERS)
        self._writes: dict[Future[bool | None], tuple[Job, list[Any]]] = {}

    def run(self, tick: Callable[[], None]) -> None:
        last_seen = time.monotonic()
        try:
            while not all(job.finished for job in self._jobs):
                self._resize()
                calls = list(self._calls)
                if calls and ray.wait(calls, timeout=0.02 if self._writes else 0.5)[0]:
                    for call in ray.wait(calls, num_returns=len(calls), timeout=0)[0]:
                        self._settle(call)
                self._count_writes()
                if any(actor.job for actor in self._calls.values()):
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > self._placement.wait_seconds:
                    raise self._nobody_came()
                tick()
        finally:
            for call in list(self._calls):
                self._release(call)
            self._writers.shutdown()

    def _count_writes(self) -> None:
        """Waits while the store lags far behind the workers, which bounds the driver's memory."""
        while self._writes:
            lagging = len(self._writes) > 2 * len(self._calls)
            for write in wait(self._writes, None if lagging else 0, FIRST_COMPLETED).done:
                job, units = self._writes.pop(write)
                job.succeed(units, write.result())
            if not lagging:
                return

    def _wanted(self, job: Job) -> int:
        if not (wanted := job.workers_wanted(self._placement.device == "cpu")):
            return 0
        loading = sum(actor.job is job and not actor.units for actor in self._calls.values())
        return max(0, wanted - loading)

    def _resize(self) -> None:
        """Ray schedules the requests, and its autoscaler starts nodes for those that wait."""
        wanted = Counter[Request]()
        for job in self._jobs:
            wanted[self._requests[job]] += self._wanted(job)
        pending = 0
        for call, actor in list(self._calls.items()):
            if actor.job is None and wanted[actor.request] > 0:
                wanted[actor.request] -= 1
                pending += 1
            elif actor.job is None or actor.job.finished:
                self._release(call)
        for request, count in wanted.items():
            allowed = min(self._placement.workers - len(self._calls), PENDING_AT_ONCE - pending)
            for _ in range(int(min(count, allowed))):
                handle = self._host.options(num_cpus=request.cpus, num_gpus=request.gpus).remote()
                self._calls[handle.arrive.remote()] = _Actor(handle, request, self._failed_starts)
                pending += 1

    def _release(self, call: Any) -> None:
        ray.kill(self._calls.pop(call).handle)

    def _settle(self, call: Any) -> None:
        actor = self._calls[call]
        job, units = actor.job, actor.units
        try:
            result = ray.get(call)
        except ray.exceptions.RayError as error:
            self._release(call)  # after a fault, and above all a GPU's, only a new process is sound
            self._fault(actor, error)
            return
        if following := self._next_call(actor):
            self._calls[following] = self._calls.pop(call)
        else:
            self._release(call)
        if job and units:
            self._writes[self._writers.submit(job.deliver, units, result)] = job, units
        elif job:
            job.hardware[result] += 1
            self._failed_starts = 0

    def _next_call(self, actor: _Actor) -> Any:
        suited = [job for job in self._jobs if self._requests[job] == actor.request]
        if actor.job and actor.job.calls_waiting:
            peers = sum(other.request == actor.request for other in self._calls.values())
            last = sum(bool(job.calls_waiting) for job in suited) == 1
            workers = min(peers, self._placement.room(actor.request)) if last else 1
            actor.units = actor.job.take(workers, first=not actor.units)
            return actor.handle.work.remote(list(map(actor.job.pack, actor.units)))
        actor.job, actor.units = None, []
        if job := next(filter(self._wanted, suited), None):
            actor.job, device = job, self._placement.device
            sent = {c: parcel for c, parcel in self._parcels.items() if c in job.checkpoints}
            arguments = self._arguments[job]
            return actor.handle.load.remote(job.worker, device, actor.request, arguments, sent)
        return None

    def _fault(self, actor: _Actor, error: Any) -> None:
        raised = isinstance(error, ray.exceptions.RayTaskError)
        cause = error.cause if raised else error
        cause.add_note(getattr(error, "traceback_str", ""))
        if actor.job and actor.units:
            actor.job.fail(actor.units, cause, lost=not raised)
            return
        if raised and not (actor.job and actor.job.hardware):  # no worker has ever loaded this
            raise cause from None
        if "ModuleNotFoundError" in str(error):
            raise UserError(
                "A node of the cluster cannot import brainsweep. Install the same version on "
                "every node, as the setup_commands of cluster.yaml do."
            )
        log.warning("A worker could not start, and another is requested: %s", cause)
        # Workers that are lost together, as on one node, count once.
        self._failed_starts = max(self._failed_starts, actor.attempt + 1)
        if self._failed_starts >= FAILED_STARTS and not any(job.running for job in self._jobs):
            raise UserError(
                f"Workers failed to start {FAILED_STARTS} times in a row: {cause}\n"
                "If memory is short, run with fewer --workers. --debug shows a worker's fault."
            )

    def _nobody_came(self) -> UserError:
        cpus, gpus = self._requests[next(job for job in self._jobs if not job.finished)]
        return UserError(
            f"The cluster gave no worker with {cpus} CPUs and {gpus:g} GPUs in "
            f"{self._placement.wait_seconds / 60:g} minutes. `ray status` shows why; "
            "to wait longer, raise cluster.wait_minutes. Finished work is stored."
        )


def _parcel(checkpoint: Checkpoint) -> dict[str, list[Any]]:
    paths = folders.model_files(Path(checkpoint.name))
    return {path.name: [ray.put(chunk) for chunk in folders.chunks(path)] for path in paths}
