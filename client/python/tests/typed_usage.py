"""What a type checker makes of calls. `make lint` checks this file, and nothing runs it."""

from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import assert_type

import scand
from scand import DeviceArray

host, device = scand.zeros(3), scand.device_empty(3)

assert_type(scand.cumsum([1, 2], 0), NDArray[Any])
assert_type(scand.scan(host, op=np.maximum, exclusive=True), NDArray[Any])
assert_type(scand.reduce(device, offsets=[0, 3]), DeviceArray)
assert_type(scand.reduce(device, (0, 1)), DeviceArray)
assert_type(scand.reduce_by_key(host, host), tuple[NDArray[Any], NDArray[Any]])
assert_type(scand.scan_with_totals(device), tuple[DeviceArray, DeviceArray])
assert_type(scand.submit(scand.scan, host, reverse=True), Future[NDArray[Any]])
assert_type(scand.submit(scand.cumsum, device, out=device), Future[DeviceArray])
assert_type(scand.group(device, 4), tuple[DeviceArray, DeviceArray])
assert_type(scand.bincount([1, 2], weights=host, minlength=4), NDArray[Any])
assert_type(scand.reduce(device, op="mean", groups=device, group_count=4), DeviceArray)
assert_type(scand.take(device, [0]), DeviceArray)
assert_type(scand.partition(host, host), tuple[NDArray[Any], NDArray[Any]])
assert_type(scand.reduce({"x": 1, "y": scand.Indexed(device, [0])}), Any)
assert_type(scand.submit(scand.repeat, device[1:], 2), Future[DeviceArray])
assert_type(scand.submit(scand.compress, [True], device), Future[Any])

scand.put(host, [0])  # type: ignore[call-arg]
scand.scan(host, engine="fast")  # type: ignore[call-overload]
scand.reduce(host, exclusive=True)  # type: ignore[call-overload]
scand.submit(scand.scan, host, revers=True)  # type: ignore[call-overload]
