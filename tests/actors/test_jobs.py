"""What becomes of units that fail, and how workers are sized."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainsweep.actors.jobs import Job
from brainsweep.actors.placement import Machine, Placement, Request
from brainsweep.errors import UserError

GB = 1 << 30


def job_of(count, **options):
    units = [[n] for n in range(count)]
    defaults = {"memory": GB, "give_up": lambda unit, reason: f"unit {unit[0]}"}
    return Job("job", "", (), units, lambda units, result: None, **defaults | options)


def work_through(job, bad=(), lost=False, workers=1):
    done = []
    while not job.finished:
        units = job.take(workers)
        if any(unit[0] in bad for unit in units):
            job.fail(units, RuntimeError("broken"), lost=lost)
        else:
            done += [unit[0] for unit in units]
            job.succeed(units, None)
    return done


@given(
    bad=st.sets(st.integers(0, 29), max_size=6),
    batch=st.integers(1, 12),
    lost=st.booleans(),
    workers=st.integers(1, 5),
)
def test_only_the_units_at_fault_are_left_out(bad, batch, lost, workers):
    job = job_of(30, batch=batch, proven=True)
    assert sorted(work_through(job, bad, lost, workers)) == sorted(set(range(30)) - bad)
    assert sorted(int(text.split()[1]) for text in job.failures) == sorted(bad)
    assert job.done == job.total == 30 - len(bad)


@pytest.mark.parametrize("count", [1, 50])
def test_a_fault_that_no_unit_escapes_ends_the_run(count):
    with pytest.raises(RuntimeError, match="broken"):
        work_through(job_of(count), bad=range(count))
    with pytest.raises(UserError, match="keep dying"):
        work_through(job_of(count), bad=range(count), lost=True)


@pytest.mark.parametrize(
    ("device", "machine", "memory", "options", "request_", "room"),
    [
        ("cpu", Machine(16, 0, 64 * GB), 2, {}, Request(1, 0), 16),
        ("cpu", Machine(16, 0, 20 * GB), 5, {}, Request(4, 0), 4),
        ("cpu", Machine(16, 0, 46 * GB), 5, {}, Request(2, 0), 8),
        ("cpu", Machine(16, 0, 4 * GB), 5, {}, Request(16, 0), 1),
        ("cpu", Machine(16, 0, 64 * GB), 2, {"workers": 2}, Request(8, 0), 2),
        ("cuda", Machine(48, 4, None, count=10), 5, {}, Request(2, 1), 40),
        ("cuda", Machine(4, 1, None), 1, {"gpus_per_worker": 0.25}, Request(1, 0.25), 4),
    ],
)
def test_as_many_workers_as_fit(device, machine, memory, options, request_, room):
    placement = Placement(device, [machine], **options)
    assert placement.request(job_of(100, memory=memory * GB)) == request_
    assert placement.room(request_) == room
