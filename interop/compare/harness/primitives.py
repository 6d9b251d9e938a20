"""Fixed-width numbers and varints, shared by messages and record batches."""

import struct
from typing import Any


class Malformed(Exception):
    """Bytes from a broker do not follow the layout."""


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    @property
    def remaining(self) -> int:
        return len(self._data) - self._position

    def take(self, count: int) -> bytes:
        if not 0 <= count <= self.remaining:
            raise Malformed(f"{count} bytes wanted, {self.remaining} left")
        self._position += count
        return self._data[self._position - count : self._position]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def uvarint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise Malformed("a varint does not end")

    def varint(self) -> int:
        value = self.uvarint()
        return (value >> 1) ^ -(value & 1)

    def finish(self) -> None:
        if self.remaining:
            raise Malformed(f"{self.remaining} bytes left over")


def uvarint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def varint(value: int) -> bytes:
    return uvarint((value << 1) ^ (value >> 63))
