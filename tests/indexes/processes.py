"""Runs test code elsewhere: on another thread, or in a new interpreter that it may not survive."""

import ast
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

HANG_SECONDS = 300

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits or /proc")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


@contextmanager
def meanwhile(step):
    """Repeat a step on another thread for as long as the block runs."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            step()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        future.result()


def python(*args, **env):
    """A variable set to None is removed from the environment."""
    return subprocess.run(
        [sys.executable, *args],
        cwd=Path(__file__).parent.parent,
        env={name: value for name, value in (os.environ | env).items() if value is not None},
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
    )


def attempt(function, *args, **env):
    call = f"{function.__name__}(*{args!r})"
    code = f"import {function.__module__} as module; print(repr(module.{call}))"
    return python("-c", code, **env)


def in_new_process(function, *args, **env):
    """The arguments and the result are Python literals."""
    process = attempt(function, *args, **env)
    assert process.returncode == 0, process.stderr
    return ast.literal_eval(process.stdout)


def memory_in_use(kind):
    """A line of /proc/self/status, such as RssAnon, in bytes."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(f"{kind}:"))
