"""Starts a private Ray cluster, or joins a running one. Nothing else may start Ray.

Left to itself, Ray listens on every interface and asks cloud metadata services about the machine.
"""

import logging
import os
import secrets
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from brainsweep.actors.placement import Machine
from brainsweep.errors import UserError

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
PRIVATE = QUIET | {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this keeps Ray on loopback
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),  # Ray reads it once per process
}
UNLIMITED = 1 << 20  # the autoscaler writes no limit as −1
SOCKET_ROOM = 40  # a socket's path holds about 104 bytes, and Ray adds over 60 to its folder's


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


@contextmanager
def _terminate_as_before() -> Iterator[None]:
    """`ray.init` replaces the SIGTERM handler."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread() and handler is not None:
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def private_environment() -> Iterator[Path]:
    """A scratch folder for a private head, which must start under `private_home(folder)`."""
    short = tempfile.gettempdir() if len(tempfile.gettempdir()) < SOCKET_ROOM - 12 else "/tmp"
    folder = Path(tempfile.mkdtemp(prefix="bs-", dir=short))
    try:
        (folder / "ray_bootstrap_config.yaml").write_text("{}")  # what skips the metadata query
        with _environment(PRIVATE):
            from ray._private import ray_constants

            if ray_constants.ENABLE_RAY_CLUSTER:
                raise UserError(
                    "Ray was imported before brainsweep could confine it to this machine. Call "
                    "brainsweep.run before `import ray`, or start Ray yourself first, or pass "
                    "debug=True."
                )
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def private_home(folder: Path) -> Any:
    return _environment({"HOME": str(folder)})


def already_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """On the cluster at that address, the one that this process has joined, or a private one."""
    if already_connected():
        yield
        return
    with ExitStack() as stack:
        options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if address:
            if address == "local":
                raise UserError("For a cluster on this machine, leave --address out.")
            stack.enter_context(_environment(QUIET))
            starting = _joining(address)
        else:
            folder = stack.enter_context(private_environment())
            options |= {
                "include_dashboard": False,
                "resources": {"TPU": 0},
                "_temp_dir": str(folder),
            }
            options["runtime_env"] = {"env_vars": {"HOME": str(Path.home())}}
            starting = private_home(folder)
        import ray

        stack.callback(ray.shutdown)
        with starting, _terminate_as_before():
            ray.init(address=address or "local", **options)
        yield


@contextmanager
def _joining(address: str) -> Iterator[None]:
    import ray

    try:
        yield
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise UserError(
            f"No Ray cluster could be joined at {address}: {str(error).strip()}\n"
            "Check the address and RAY_AUTH_TOKEN, or leave --address out to run on this machine."
        ) from None


def machines() -> list[Machine]:
    """The kinds of node that the autoscaler may start, or else the nodes that are up."""
    import ray

    config = ray._private.state.state.get_cluster_config()
    groups = [(dict(g.resources), g.max_count) for g in config.node_group_configs] if config else []
    live = [(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]

    def useful(kinds: list[tuple[dict[str, float], int]]) -> list[Machine]:
        found = (
            Machine(int(r.get("CPU", 0)), int(r.get("GPU", 0)), r.get("memory"), n % UNLIMITED)
            for r, n in kinds
        )
        return [machine for machine in found if machine.count and (machine.cpus or machine.gpus)]

    return useful(groups) or useful(live)
