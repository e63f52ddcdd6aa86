"""Runs a command where there is no network but loopback, so that a fault can reach nothing."""

import shutil
import subprocess

import pytest


def isolated(*command, also=()):
    """`also` adds options of `unshare`."""
    enter = ["unshare", "--map-root-user"] if subprocess.getoutput("id -u") != "0" else ["unshare"]
    return [*enter, "--net", *also, "sh", "-c", 'ip link set lo up && exec "$@"', "-", *command]


def needs(*programs):
    found = all(map(shutil.which, ("unshare", "ip", *programs)))
    works = found and subprocess.run(isolated("true"), capture_output=True).returncode == 0
    return pytest.mark.skipif(not works, reason=f"needs network namespaces and {programs}")
