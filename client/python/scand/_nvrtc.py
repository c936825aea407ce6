"""Tells a daemon that this process starts where NVIDIA's wheels are, if they are not beside ours."""

import os
import sys
from pathlib import Path


def announce_wheels() -> None:
    own = Path(__file__).parent.parent
    folders = {
        str(library.parent): None
        for entry in map(Path, sys.path)
        if entry.is_absolute() and entry != own
        for library in entry.glob("nvidia/*/lib/libnvrtc.so.*")
    }
    if folders:
        os.environ.setdefault("SCAND_NVRTC_PATH", ":".join(folders))
