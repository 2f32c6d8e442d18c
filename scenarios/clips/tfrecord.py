"""TFRecord files: records framed by their length and two checksums."""

import struct
from collections.abc import Iterator
from pathlib import Path

import google_crc32c

from simharness.scenarios.errors import DataError

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
_LARGEST_RECORD_BYTES = 256 * 2**20  # real ones take 1 MB, or about 10 MB with LiDAR


def record_offsets(path: Path) -> Iterator[int]:
    """Reads only the headers. Damage ends the list with the place at which `read_record` will report it."""
    try:
        with path.open("rb", buffering=0) as file:
            offset, size = 0, path.stat().st_size
            while offset < size or not size:
                yield offset
                file.seek(offset)
                offset += _HEADER.size + _length(file.read(_HEADER.size)) + _FOOTER.size
    except ValueError:
        return
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error


def read_record(path: Path, offset: int) -> tuple[bytes, str | None]:
    """The record as far as it could be read, and what is wrong with it."""
    try:
        with path.open("rb") as file:
            file.seek(offset)
            length = _length(file.read(_HEADER.size))
            record, footer = file.read(length), file.read(_FOOTER.size)
    except ValueError as error:
        return b"", str(error)
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error
    if len(footer) < _FOOTER.size:
        return record, f"is truncated: the file ends after {len(record)} of its {length} bytes"
    return record, None if _FOOTER.unpack(footer)[0] == masked_checksum(record) else "is corrupt: its checksum is wrong"


def _length(header: bytes) -> int:
    if len(header) < _HEADER.size:
        raise ValueError("is truncated: the file ends within its header")
    length, checksum = _HEADER.unpack(header)
    if checksum != masked_checksum(header[:8]):
        raise ValueError("has a corrupt header, or the file is no TFRecord; what follows cannot be read")
    if length > _LARGEST_RECORD_BYTES:
        raise ValueError(f"has {length} bytes, above the limit of {_LARGEST_RECORD_BYTES}")
    return int(length)


def masked_checksum(content: bytes) -> int:
    """CRC-32C, masked as the format asks."""
    crc = int(google_crc32c.value(content))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
