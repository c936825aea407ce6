"""The binding's constants and structs are those of scand.h, as the C compiler reads it."""

import ctypes
import os
import re
import shlex
import subprocess

from conftest import TOP

import scand
from scand import _c, _operator

HEADER = TOP / "include/scand.h"


def compile_claims(claims: dict[str, int]) -> subprocess.CompletedProcess[str]:
    source = "".join(f'_Static_assert({text} == {value}, "{text}");\n' for text, value in claims.items())
    command = [*shlex.split(os.environ.get("CC", "cc")), "-fsyntax-only", "-include", str(HEADER), "-xc", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


def test_constants_and_layouts() -> None:
    ours = ("JOB_SIZE", "RESULT_SIZE", "SIGNAL_POLL_MS")
    claims = {f"SCAND_{name}": n for name, n in vars(_c).items() if type(n) is int and name not in ours}
    for struct in (_c.Error, _c.Field, _c.Layout, _c.Array, _c.FieldArray, _c.Job, _c.Result):
        name = "scand" + re.sub("([A-Z])", r"_\1", struct.__name__).lower()
        claims[f"sizeof({name})"] = ctypes.sizeof(struct)
        for field, _ in struct._fields_:
            claims[f"offsetof({name}, {field})"] = getattr(struct, field).offset
            claims[f"sizeof((({name} *)0)->{field})"] = getattr(struct, field).size
    done = compile_claims(claims)
    assert done.returncode == 0, done.stderr
    assert compile_claims({**claims, "SCAND_SCAN": 7}).returncode != 0


def test_every_operator_is_known() -> None:
    assert re.findall(r'scand_op_named\("(\w+)"\)', HEADER.read_text()) == [
        op.name for op in _operator._BUILTINS
    ]


def test_only_the_chosen_names_are_public() -> None:
    assert [name for name in dir(scand) if not name.startswith("_")] == sorted(scand.__all__)


def test_version() -> None:
    assert f'#define SCAND_VERSION "{scand.__version__}"' in HEADER.read_text()
