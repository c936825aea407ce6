"""Other libraries' CUDA arrays. The cases in cuda/ start CUDA, so each library has a process of its own."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import HAS_GPU

FOLDER = Path(__file__).parent / "cuda"


def run_cases(library: str, *files: str, **environment: str) -> None:
    command = [sys.executable, "-m", "pytest", "-q", "-x", *(str(FOLDER / file) for file in files)]
    environment = {**os.environ, "SCAND_TEST_ENGINE": "gpu", "SCAND_TEST_LIBRARY": library, **environment}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(not HAS_GPU, reason="it needs a GPU")
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_real_library(library: str) -> None:
    if not importlib.util.find_spec(library):
        pytest.skip(f"it needs {library}")
    run_cases(library, "cases.py", "real_cases.py")


def test_a_simulated_library() -> None:
    simulator = Path(shutil.which("scand") or "").parents[1] / "sim"
    if not (simulator / "bin/scand").exists():
        pytest.skip("it needs the simulator")
    run_cases(
        "simulated",
        "cases.py",
        PATH=f"{simulator}/bin:{os.environ['PATH']}",
        LD_LIBRARY_PATH=f"{simulator}:{os.environ.get('LD_LIBRARY_PATH', '')}",
    )
