"""The memory of device arrays.

A buffer that can be exported fills whole granules, and a connection may have only so many. So small arrays
share slabs, each cut into blocks of one size. Blocks are taken and given back by single operations on a
list, with no lock, so any thread may collect one at any time.
"""

from __future__ import annotations

import os
import weakref
from typing import TYPE_CHECKING

from . import _c
from ._cuda import LEGACY_STREAM, DeviceBuffer, Stream
from ._errors import InvalidValueError
from ._libraries import libraries_in_use

if TYPE_CHECKING:
    from ._job import AnyJob

SLAB_BYTES = 2 << 20
SMALLEST_BLOCK = 256  # the alignment that CUDA's own allocations have


class Slab(DeviceBuffer):
    def __init__(self, block_size: int) -> None:
        super().__init__(SLAB_BYTES)
        self.free = list(reversed(range(0, SLAB_BYTES, block_size)))


class Shelf:
    """The slabs for one size. Each lasts as long as its blocks, but for the one that was used last."""

    def __init__(self) -> None:
        self.latest: Slab | None = None
        self.slabs: list[weakref.ref[Slab]] = []

    def take(self, size: int) -> Block:
        while True:
            slab = self.latest
            if slab is None or not slab.free:
                slab = self.latest = self._find_room(size)
            try:
                return Block(slab, slab.free.pop())
            except IndexError:  # Another thread took the last.
                continue

    def _find_room(self, size: int) -> Slab:
        alive = [slab for slab in (reference() for reference in self.slabs) if slab]
        found = next((slab for slab in alive if slab.free), None)
        if found is None:
            found = _c.interruptibly(lambda: Slab(size))
            self.slabs = [weakref.ref(slab) for slab in (*alive, found)]
        return found


# By the size of their blocks. They must be forgotten when the connection is lost.
shelves: dict[int, Shelf] = {}
os.register_at_fork(after_in_child=shelves.clear)


class Block:
    """Owns the bytes of an array and its views. Once it is exported, this process's kernels may use them."""

    def __init__(self, buffer: DeviceBuffer, offset: int = 0) -> None:
        self.buffer, self.offset, self._is_exported = buffer, offset, False
        self._free_list = buffer.free if isinstance(buffer, Slab) else None

    def _check_owner(self, name: str) -> None:
        if self.buffer.is_inherited:
            raise InvalidValueError(f"{name} is a device array from before fork: a child needs its own")

    def export(self) -> int:
        """Its address for those kernels."""
        self._check_owner("the array")
        address = self.buffer.map().address + self.offset
        self._is_exported = True
        return address

    @property
    def device(self) -> int:
        self._check_owner("the array")
        return self.buffer.map().device

    def hand_to(self, job: AnyJob, name: str) -> tuple[int, int]:
        """Returns the buffer's handle, and the block's offset in it."""
        self._check_owner(name)
        job.kept.append(self)
        if self._is_exported:
            device = self.device
            handles = (0, *(library.current_stream(device) for library in libraries_in_use()))
            job.streams |= {Stream(device, handle or LEGACY_STREAM) for handle in handles}
        return self.buffer.handle, self.offset

    def __del__(self) -> None:
        if self._free_list is not None and not self.buffer.is_inherited:
            if self._is_exported:
                self.buffer.synchronize()
            self._free_list.append(self.offset)


def allocate(size: int) -> Block:
    if size > SLAB_BYTES // 2:
        return Block(_c.interruptibly(lambda: DeviceBuffer(size)))
    _c.notice_loss()
    block_size = 1 << (max(size, SMALLEST_BLOCK) - 1).bit_length()
    return shelves.setdefault(block_size, Shelf()).take(block_size)
