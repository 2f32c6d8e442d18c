"""Reads many small protobuf messages into arrays. The protobuf library would make a Python object of each number."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simharness.scenarios.kernels import Array, inline_rule, kernel

_VARINT, _FIXED64, _DELIMITED, _FIXED32, _BROKEN = 0, 1, 2, 5, -1
_NO_FIELD = 0
_WIRE_TYPES = {"i8": _VARINT, "f8": _FIXED64, "f4": _FIXED32}


class Messages(NamedTuple):
    """Places in a buffer. Reading stops where a message is malformed, and never leaves it."""

    buffer: Array  # read-only bytes
    spans: Array  # (messages, 2): start and end
    parents: Array  # for each, the index of the message that holds it

    @classmethod
    def whole(cls, content: bytes | Array) -> "Messages":
        return cls(np.frombuffer(content, np.uint8), np.array([[0, len(content)]]), np.zeros(1, np.int64))

    def children(self, field: int) -> "Messages":
        """The messages or strings that these hold under a field number, in order."""
        found = Messages(self.buffer, *_room(_find(self.buffer, self.spans, field, _DELIMITED, *_room(0))))
        _find(self.buffer, self.spans, field, _DELIMITED, found.spans, found.parents)
        return found

    def numbers(self, types: Mapping[int, str]) -> list[Array]:
        """A column for each field number, whose type is "i8", "f8" or "f4". Absent fields are zero."""
        wire_types = np.full(max(types) + 1, _BROKEN)
        wire_types[list(types)] = [_WIRE_TYPES[name] for name in types.values()]
        bits = np.zeros((len(wire_types), len(self.spans)), np.int64)
        _read_numbers(self.buffer, self.spans, wire_types, bits)
        return [bits[field].astype(f"i{name[1]}", copy=False).view(name) for field, name in types.items()]

    def are_intact(self) -> bool:
        """Whether each message ends where a field does."""
        return not _find(self.buffer, self.spans, _NO_FIELD, _BROKEN, *_room(0))

    def content(self, index: int) -> bytes:
        return self.buffer[slice(*self.spans[index])].tobytes()


def _room(count: int) -> tuple[Array, Array]:
    return np.empty((count, 2), np.int64), np.empty(count, np.int64)


@inline_rule
def _varint(buffer: Array, at: int, end: int) -> tuple[int, int]:
    """The value and the place after it, which is past `end` if it is cut off."""
    value, shift = 0, 0
    while at < end and shift < 64:
        byte = np.int64(buffer[at])
        value, at, shift = value | (byte & 0x7F) << shift, at + 1, shift + 7  # type: ignore[assignment]
        if byte < 0x80:
            return value, at
    return 0, end + 1


@inline_rule
def _field(buffer: Array, at: int, end: int) -> tuple[int, int, int, int]:
    """The next field's number and wire type, and where its value starts and ends."""
    key, start = _varint(buffer, at, end)
    wire_type, stop = key & 7, end + 1
    if wire_type == _VARINT:
        stop = _varint(buffer, start, end)[1]
    elif wire_type == _DELIMITED:
        length, start = _varint(buffer, start, end)
        stop = start + length if 0 <= length <= end else stop
    elif wire_type in (_FIXED64, _FIXED32):
        stop = start + (8 if wire_type == _FIXED64 else 4)
    return (key >> 3, wire_type, start, stop) if stop <= end and key > 0 else (_NO_FIELD, _BROKEN, end, end)


@kernel
def _find(buffer: Array, spans: Array, wanted: int, wanted_type: int, found: Array, parents: Array) -> int:
    count = 0
    for parent in range(len(spans)):
        at, end = spans[parent, 0], spans[parent, 1]
        while at < end:
            number, wire_type, start, at = _field(buffer, at, end)
            if number == wanted and wire_type == wanted_type:
                if count < len(found):
                    found[count, 0], found[count, 1], parents[count] = start, at, parent
                count += 1
    return count


@kernel
def _read_numbers(buffer: Array, spans: Array, wire_types: Array, bits: Array) -> None:
    for message in range(len(spans)):
        at, end = spans[message, 0], spans[message, 1]
        while at < end:
            number, wire_type, start, at = _field(buffer, at, end)
            if number >= len(wire_types) or wire_type != wire_types[number]:
                continue
            if wire_type == _VARINT:
                bits[number, message] = _varint(buffer, start, at)[0]
            else:
                value = np.int64(0)
                for byte in range(at - start):
                    value |= np.int64(buffer[start + byte]) << 8 * byte
                bits[number, message] = value
