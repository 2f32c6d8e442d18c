"""Walks through a pickle's opcodes before it is loaded.

Python's unpickler believes the sizes and memo positions that it reads, so one damaged byte can cost it 64 GB.
"""

import pickle
import pickletools

import numpy as np

from simharness.scenarios.kernels import Array, kernel

# An opcode is followed by `lines` of text, or by a number of `width` bytes, which may be the size of what comes next.
# A plain one is known, and has a number that may be anything.
_OPCODE = np.dtype(
    [("lines", "i2"), ("width", "i2"), ("is_sized", "?"), ("is_bounded", "?"), ("is_known", "?"), ("is_plain", "?")]
)
_SIZE_WIDTHS = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
_STOP, _NEWLINE = ord(pickle.STOP), ord("\n")


def _opcode_table() -> Array:
    table = np.zeros(256, _OPCODE)
    for opcode in pickletools.opcodes:
        size = opcode.arg.n if opcode.arg else 0
        lines = (size == pickletools.UP_TO_NEWLINE) + (opcode.name in ("GLOBAL", "INST"))
        width, is_bounded = _SIZE_WIDTHS.get(size, max(size, 0)), opcode.name in ("FRAME", "LONG_BINPUT")
        table[ord(opcode.code)] = lines, width, size in _SIZE_WIDTHS, is_bounded, True, size >= 0 and not is_bounded
    return table


_OPCODES = _opcode_table()


def check_opcodes(content: bytes) -> None:
    position = _first_fault(np.frombuffer(content, np.uint8), _OPCODES)
    if position >= 0 and not content.startswith(pickle.PROTO):
        raise pickle.UnpicklingError("it is not a pickle")
    if position >= 0:
        raise pickle.UnpicklingError(f"it is truncated, or damaged at byte {position} of {len(content)}")


@kernel
def _first_fault(content: Array, opcodes: Array) -> int:
    """The position of the first opcode that is unknown or does not fit in the content; -1 if there is none."""
    start, size = 0, len(content)
    while start < size and content[start] != _STOP:
        opcode = opcodes[content[start]]
        end, lines = start + 1 + opcode.width, opcode.lines
        if opcode.is_plain and end < size:
            start = end
            continue
        if opcode.is_sized or opcode.is_bounded:
            number = 0
            for position in range(min(end, size) - 1, start, -1):
                number = min(number * 256 + content[position], size + 1)
            end += number * opcode.is_sized + size * (number > size)
        while lines > 0 and end < size:
            lines, end = lines - (content[end] == _NEWLINE), end + 1
        if end >= size or not opcode.is_known:
            return start
        start = end
    return -1 if start < size else start
