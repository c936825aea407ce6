"""Other libraries' GPU memory, which the daemon has on loan for the time of each job.

A loan keeps its array alive, so no allocator can free memory that the daemon still has open.
"""

from __future__ import annotations

import ctypes
import threading
from typing import TYPE_CHECKING

from . import _blocks, _c
from ._cuda import LEGACY_STREAM, Stream
from ._libraries import Library

if TYPE_CHECKING:
    from ._job import AnyJob


class LentBlock:
    """Stands in for a block. `owners` keep its bytes alive: an array, and perhaps its capsule."""

    named_stream = LEGACY_STREAM  # without a library, the one in which its bytes are ready
    is_read_only = False

    def __init__(
        self, address: int, size: int, device: int, library: Library | None, *owners: object
    ) -> None:
        self.address, self.size, self.device, self.library, self.owners = (
            address,
            size,
            device,
            library,
            owners,
        )

    def _stream(self) -> Stream:
        handle = self.library.current_stream(self.device) if self.library else self.named_stream
        return Stream(self.device, handle or LEGACY_STREAM)

    def export(self) -> int:
        self._stream().synchronize()
        return self.address

    def hand_to(self, job: AnyJob, name: str) -> tuple[int, int]:
        """Returns the buffer's handle, and the block's offset in it."""
        if not self.size:  # It may have no address.
            return _blocks.allocate(0).hand_to(job, name)
        loan = Loan(self, name)
        job.kept.append(loan)
        job.streams |= {self._stream()}
        job.lent_bytes += self.size
        return loan.handle.value or 0, loan.offset.value


class Loan:
    """Collecting it waits until the daemon has let go, and only then drops the block."""

    _destroy = _c.buffer_destroy  # The module's names may be gone by then.

    def __init__(self, block: LentBlock, name: str) -> None:
        self.handle, self.offset, self.block = ctypes.c_void_p(), ctypes.c_uint64(), block
        _c.notice_loss()
        error = _c.Error()
        if _c.buffer_lend(None, block.address, block.size, self.handle, self.offset, error) < 0:
            error.code = _c.ERR_GPU if error.code == _c.ERR_UNTRUSTED else error.code
            failure = _c.exception(error)
            text = str(failure).partition(": for host memory")[0]  # That remedy is C's, as is the next.
            text = text.replace(" or scand_device_alloc", ", scand.torch_allocator or scand.cupy_allocator")
            raise type(failure)(f"{name}: {text}")

    def __del__(self) -> None:
        self._destroy(self.handle)


class _Call(threading.local):
    lead: LentBlock | None = None  # New arrays come from its library, while a call on it is described.


call = _Call()


def allocate(size: int) -> _blocks.Block | LentBlock:
    lead = call.lead
    if lead is None or lead.library is None:
        return _blocks.allocate(size)
    owner, address = lead.library.allocate(size, lead.device)
    return LentBlock(address, size, lead.device, lead.library, owner)
