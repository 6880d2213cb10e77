"""Pickled messages from a forked child to its parent, whatever the child's passes close.

They go through a pipe. If the child's end has been closed, they go through shared memory, which
needs no descriptor, but is slower: the parent has to look for them.
"""

import mmap
import os
import pickle
import select
import struct
import threading
import time
import zlib
from typing import Any

from repro.system.descriptors import Descriptor, write_all

_LENGTH = struct.Struct("Q")
_SLOT_HEADER = struct.Struct("II")
"""The size and the checksum of the bytes that follow it. The parent zeroes it on reading them."""
_EMPTY = bytes(_SLOT_HEADER.size)
_SLOT_BYTES = 1 << 20
_LOOK_SECONDS = 0.001


class MessagePipe:
    """Make it before the fork. Then call `be_sender` in the child, `be_receiver` in the parent."""

    def __init__(self) -> None:
        self._slot = mmap.mmap(-1, _SLOT_HEADER.size + _SLOT_BYTES)
        self._reading, self._writing = os.pipe()
        self._lock = threading.Lock()
        self._buffer = bytearray()
        self._has_ended = False

    def be_sender(self) -> None:
        os.close(self._reading)
        self._end, self._sender = Descriptor(self._writing), os.getpid()

    def be_receiver(self) -> None:
        os.close(self._writing)
        self._end = Descriptor(self._reading)

    def send(self, message: object) -> None:
        """Does nothing in a process that the child has forked."""
        if os.getpid() != self._sender:
            return
        data = pickle.dumps(message)
        data = _LENGTH.pack(len(data)) + data
        with self._lock:
            if self._end.is_ours:
                write_all(self._end.fileno(), data)
            else:
                for start in range(0, len(data), _SLOT_BYTES):
                    self._fill_slot(data[start : start + _SLOT_BYTES])

    def receive(self, seconds: float) -> list[Any] | None:
        """The messages that are now whole, or None if no bytes came within `seconds`."""
        # Bytes in the pipe were sent before those in the slot. Peeking before the pipe is read
        # makes sure that the slot is taken only once all of them have arrived.
        in_slot = self._peek_at_slot()
        if data := self._read_pipe(0 if in_slot else seconds):
            self._buffer += data
        elif in_slot:
            self._buffer += in_slot
            self._slot[: len(_EMPTY)] = _EMPTY
        else:
            return None
        return self._take_messages()

    def close(self) -> None:
        self._end.close()
        self._slot.close()

    def _read_pipe(self, seconds: float) -> bytes:
        if self._has_ended:
            time.sleep(min(seconds, _LOOK_SECONDS))
            return b""
        poller = select.poll()
        poller.register(number := self._end.fileno(), select.POLLIN)
        if not poller.poll(seconds * 1000):
            return b""
        data = os.read(number, 1 << 16)
        self._has_ended = not data
        return data

    def _take_messages(self) -> list[Any]:
        buffer, messages = self._buffer, []
        while len(buffer) >= _LENGTH.size:
            if len(buffer) < (end := _LENGTH.size + _LENGTH.unpack_from(buffer)[0]):
                break
            messages.append(pickle.loads(buffer[_LENGTH.size : end]))
            del buffer[:end]
        return messages

    def _fill_slot(self, data: bytes) -> None:
        while self._slot[: len(_EMPTY)] != _EMPTY:
            time.sleep(_LOOK_SECONDS)
        self._slot[len(_EMPTY) : len(_EMPTY) + len(data)] = data
        _SLOT_HEADER.pack_into(self._slot, 0, len(data), zlib.crc32(data))

    def _peek_at_slot(self) -> bytes:
        size, checksum = _SLOT_HEADER.unpack_from(self._slot)
        data = self._slot[len(_EMPTY) : len(_EMPTY) + size]
        # No lock orders the two processes, so the header may show before the bytes do.
        return data if zlib.crc32(data) == checksum else b""
