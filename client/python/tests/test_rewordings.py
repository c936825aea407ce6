"""The package rewords some errors by patterns, which must keep up with what the daemon and libscand say."""

import re
from collections.abc import Callable

import numpy as np
import pytest
from test_fields import RECURRENCE

import scand
from scand import _calls, _job, _queue

X = np.arange(3)


def recur(**options: object) -> object:
    return scand.scan((X, X), op=scand.Operator(RECURRENCE), **options)


def read_a_field_past_its_buffer() -> object:
    """No argument leads here, since the package checks its arrays first."""
    job = _calls._describers[scand.scan]((scand.array(X), scand.array(X)), op=scand.Operator(RECURRENCE))
    job.struct.in_fields[1].array.offset = 1 << 40
    return _queue.submit(job).result()


CASES: dict[str, Callable[[], object]] = {
    "^a user's operator cannot skip NaN": lambda: recur(skip_nan=True),
    "^2199023255552 elements are past": lambda: scand.reduce(np.broadcast_to(1, 2**41)),
    "^out has room for 1, but 2 are kept$": lambda: scand.select(X, X, np.empty(1, X.dtype)),
    "^out has room for 2, but there are 3 runs$": lambda: scand.reduce(X, keys=X, out=np.empty(2, X.dtype)),
    r"^x\[0\] is -5, but must be 0 or more$": lambda: scand.bincount([-5]),
    r"^field 1 of a\b": read_a_field_past_its_buffer,
    "^field 1 of out overlaps itself": lambda: recur(
        out=(X.copy(), np.lib.stride_tricks.as_strided(scand.array(X), strides=(0,)))
    ),
}


def test_each_rewording_meets_a_real_message(monkeypatch: pytest.MonkeyPatch) -> None:
    messages, reword = [], _job.reword
    monkeypatch.setattr(_job, "reword", lambda text, table: messages.append(text) or reword(text, table))
    for words, call in CASES.items():
        with pytest.raises(scand.Error, match=words):
            call()
    assert [pattern for pattern, _ in _job.REWORDINGS if not re.search(pattern, "\n".join(messages))] == []
