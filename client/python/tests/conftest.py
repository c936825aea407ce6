"""One daemon, from PATH, serves every test. SCAND_TEST_ENGINE=gpu gives it the GPU, and requires one."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pytest

import scand

TOP = Path(__file__).resolve().parents[3]
HAS_GPU = os.environ.get("SCAND_TEST_ENGINE") == "gpu"
SEED = int(os.environ.get("SCAND_TEST_SEED", "1"))
# Elements of int64 that are too many for the scratch buffer, and so take libscand's own way.
LONG = 700_001


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)


class Daemon:
    def __init__(self, path: str) -> None:
        self.path = path
        self.start()

    def start(self) -> None:
        engine = "auto" if HAS_GPU else "cpu"
        self.process = subprocess.Popen(
            ["scand", "--socket", self.path, "--engine", engine, "--log-level", "error"]
        )
        wait_until(self._listens, "the daemon listens")

    def _listens(self) -> bool:
        assert self.process.poll() is None, "the daemon has exited"
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as probe:
            return probe.connect_ex(self.path) == 0

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """No job ends meanwhile."""
        scand.cumsum([0])  # for the connection
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@pytest.fixture(scope="session", autouse=True)
def daemon() -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SCAND_SOCKET"] = f"{folder}/socket"
        started = Daemon(os.environ["SCAND_SOCKET"])
        try:
            assert (scand.gpu_name() is not None) == HAS_GPU
            yield started
        finally:
            started.kill()


@pytest.fixture
def rng() -> np.random.Generator:
    return np.random.default_rng(SEED)


def python_outcome(program: str, *launcher: str, **environment: str) -> "subprocess.CompletedProcess[str]":
    """Runs a program in an interpreter of its own."""
    source = "import numpy as np, scand\n" + textwrap.dedent(program)
    path = os.pathsep.join([str(Path(scand.__file__).parents[1]), *sys.path])
    return subprocess.run(
        [*launcher, sys.executable, "-c", source],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def run_python(program: str, *launcher: str, **environment: str) -> str:
    """What a program prints there. It must succeed, and say nothing else."""
    done = python_outcome(program, *launcher, **environment)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.strip()


def assert_same(got: object, wanted: object) -> None:
    if isinstance(got, scand.DeviceArray):
        got = got.numpy()
    np.testing.assert_array_equal(got, wanted, strict=True)


def shared_buffer_count() -> int:
    return Path("/proc/self/maps").read_text().count("memfd:scand")
