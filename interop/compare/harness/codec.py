"""Encodes and decodes any message as nested dicts, keyed by the field names of its layout."""

import struct
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from .primitives import Malformed, Reader, uvarint
from .spec import Field, Message, Struct

NO_ID = UUID(int=0)

_NUMBERS = {
    "bool": ">?",
    "int8": ">b",
    "int16": ">h",
    "uint16": ">H",
    "int32": ">i",
    "uint32": ">I",
    "int64": ">q",
    "float64": ">d",
}


def encode(message: Message, version: int, value: Struct) -> bytes:
    """Fields left out take their defaults, and those that `version` lacks are dropped."""
    return _Codec(version, version in message.flexible).write_struct(message.fields, value)


def decode(message: Message, version: int, reader: Reader) -> Struct:
    """A tagged field appears in the result only if it was sent."""
    return _Codec(version, version in message.flexible).read_struct(message.fields, reader)


@dataclass(frozen=True)
class _Codec:
    version: int
    flexible: bool

    def write_struct(self, fields: tuple[Field, ...], value: Struct) -> bytes:
        if unknown := value.keys() - {field.name for field in fields}:
            raise ValueError(f"no version has the fields {sorted(unknown)}")
        parts, tagged = [], {}
        for field in fields:
            if self.version not in field.versions:
                continue
            if field.tag is None:
                parts.append(self._write(field, value.get(field.name, _default(field))))
            elif field.name in value:
                tagged[field.tag] = self._write(field, value[field.name])
        if self.flexible:
            parts.append(uvarint(len(tagged)))
            parts += [
                uvarint(tag) + uvarint(len(data)) + data for tag, data in sorted(tagged.items())
            ]
        return b"".join(parts)

    def _write(self, field: Field, value: Any) -> bytes:
        if field.is_array:
            if value is None:
                return self._write_length(field, ">i", -1)
            items = b"".join(self._write_one(field, item) for item in value)
            return self._write_length(field, ">i", len(value)) + items
        if field.type == "struct" and self.version in field.nullable:
            return b"\xff" if value is None else b"\x01" + self._write_one(field, value)
        return self._write_one(field, value)

    def _write_one(self, field: Field, value: Any) -> bytes:
        if field.type == "struct":
            return self.write_struct(field.fields, value)
        if field.type == "uuid":
            return bytes(value.bytes)
        if field.type in _NUMBERS:
            return struct.pack(_NUMBERS[field.type], value)
        width = ">h" if field.type == "string" else ">i"
        if value is None:
            return self._write_length(field, width, -1)
        data: bytes = value.encode() if field.type == "string" else value
        return self._write_length(field, width, len(data)) + data

    def _write_length(self, field: Field, width: str, length: int) -> bytes:
        if self.flexible and not field.never_compact:
            return uvarint(length + 1)
        return struct.pack(width, length)

    def read_struct(self, fields: tuple[Field, ...], reader: Reader) -> Struct:
        present = [field for field in fields if self.version in field.versions]
        value = {field.name: self._read(field, reader) for field in present if field.tag is None}
        for _ in range(reader.uvarint() if self.flexible else 0):
            tag = reader.uvarint()
            content = Reader(reader.take(reader.uvarint()))
            field = next((field for field in present if field.tag == tag), None)
            if field is None:
                raise Malformed(f"unknown tag {tag}")
            value[field.name] = self._read(field, content)
            content.finish()
        return value

    def _read(self, field: Field, reader: Reader) -> Any:
        if field.is_array:
            count = self._read_length(field, ">i", reader)
            return None if count is None else [self._read_one(field, reader) for _ in range(count)]
        if field.type == "struct" and self.version in field.nullable and reader.unpack(">b")[0] < 0:
            return None
        return self._read_one(field, reader)

    def _read_one(self, field: Field, reader: Reader) -> Any:
        if field.type == "struct":
            return self.read_struct(field.fields, reader)
        if field.type == "uuid":
            return UUID(bytes=reader.take(16))
        if field.type in _NUMBERS:
            return reader.unpack(_NUMBERS[field.type])[0]
        length = self._read_length(field, ">h" if field.type == "string" else ">i", reader)
        if length is None:
            return None
        data = reader.take(length)
        return data.decode(errors="backslashreplace") if field.type == "string" else data

    def _read_length(self, field: Field, width: str, reader: Reader) -> int | None:
        compact = self.flexible and not field.never_compact
        length: int = reader.uvarint() - 1 if compact else reader.unpack(width)[0]
        if length == -1 and self.version in field.nullable:
            return None
        if length < 0:
            raise Malformed(f"{field.name} has length {length}, and may not be null")
        return length


def _default(field: Field) -> Any:
    if field.default == "null":
        return None
    if field.is_array:
        return []
    if field.type == "bool":
        return (field.default or "").lower() == "true"
    if field.type == "float64":
        return float(field.default or 0)
    if field.type in _NUMBERS:
        return int(field.default or "0", 0)
    return {"struct": {}, "uuid": NO_ID, "string": field.default or ""}.get(field.type, b"")
