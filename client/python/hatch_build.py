"""Runs the project's make, and puts the libraries, scand and scanctl into the wheel."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARIES = ("build/lib/libscand.so.0", "build/lib/libscand-mpi4py.so")
NOTICES = "build/NOTICES"
PROGRAMS = ("build/bin/scand", "build/bin/scanctl")


class MakeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root).resolve()
        shutil.rmtree(here / "__pycache__", ignore_errors=True)  # left by the loading of this file
        if self.target_name != "wheel":
            raise RuntimeError("the source distribution is that of `make dist`; for a wheel, pass --wheel")

        top = here.parents[1]
        # A make that is running us must not pass on its own targets' settings.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
        targets = (*LIBRARIES, NOTICES, *PROGRAMS)
        subprocess.run(["make", "BUILD=build", *targets], cwd=top, env=environment, check=True)

        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["shared_scripts"] = {str(top / program): Path(program).name for program in PROGRAMS}
        if version != "editable":  # That finds the libraries where make left them.
            for file in (*LIBRARIES, NOTICES):
                build_data["force_include"][str(top / file)] = f"scand/{Path(file).name}"
