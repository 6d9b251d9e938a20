"""Builds record batches, sound and unsound, and opens the ones that a broker returns."""

import gzip
import struct
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from .primitives import Malformed, Reader, uvarint, varint
from .spec import Struct

HOUR_MS = 3_600_000
STARTED_MS = int(time.time() * 1000)
# Too recent for retention or producer expiry, too old to be taken for a broker's clock.
BASE_TIME_MS = STARTED_MS - 2 * HOUR_MS

_PREFIX = ">qiibI"
_PREFIX_FIELDS = ("BaseOffset", "Length", "LeaderEpoch", "Magic", "Crc")
_CHECKED = ">hiqqqhii"
_CHECKED_FIELDS = (
    "Attributes",
    "LastOffsetDelta",
    "BaseTimestamp",
    "MaxTimestamp",
    "ProducerId",
    "ProducerEpoch",
    "BaseSequence",
    "Count",
)
_BEFORE_LENGTH_ENDS = 12
_AFTER_LENGTH = struct.calcsize(_PREFIX) - _BEFORE_LENGTH_ENDS


class Codec(IntEnum):
    NONE = 0
    GZIP = 1
    SNAPPY = 2
    LZ4 = 3
    ZSTD = 4


@dataclass(frozen=True)
class Record:
    key: bytes | None = b"key"
    value: bytes | None = b"value"
    time: int = 0
    """Milliseconds after the batch's base timestamp."""
    headers: Sequence[tuple[bytes, bytes | None]] = ()
    offset_delta: int | None = None


def batch(
    records: int | Sequence[Record] = 1,
    codec: Codec = Codec.NONE,
    payload: bytes | None = None,
    **header: int,
) -> bytes:
    """The given records, or that many. `payload` and `header` override what would be right."""
    if isinstance(records, int):
        records = [Record(value=b"value %d" % index, time=index) for index in range(records)]
    base_time = header.get("BaseTimestamp", BASE_TIME_MS)
    fields = {
        "BaseOffset": 0,
        "LeaderEpoch": -1,
        "Magic": 2,
        "Attributes": codec,
        "LastOffsetDelta": len(records) - 1,
        "BaseTimestamp": base_time,
        "MaxTimestamp": base_time + max((record.time for record in records), default=0),
        "ProducerId": -1,
        "ProducerEpoch": -1,
        "BaseSequence": -1,
        "Count": len(records),
    } | header
    if payload is None:
        payload = compress(codec, serialize(records))
    checked = struct.pack(_CHECKED, *(fields[name] for name in _CHECKED_FIELDS)) + payload
    fields = {"Length": _AFTER_LENGTH + len(checked), "Crc": crc32c(checked)} | fields
    return struct.pack(_PREFIX, *(fields[name] for name in _PREFIX_FIELDS)) + checked


def legacy_message(magic: int) -> bytes:
    """One message in format 0 or 1."""
    timestamp = struct.pack(">q", BASE_TIME_MS) if magic else b""
    body = bytes([magic, 0]) + timestamp + struct.pack(">ii", -1, 64) + bytes(64)
    return struct.pack(">qiI", 0, len(body) + 4, zlib.crc32(body)) + body


def serialize(records: Sequence[Record]) -> bytes:
    def sized(data: bytes | None) -> bytes:
        return varint(-1) if data is None else varint(len(data)) + data

    parts = []
    for index, record in enumerate(records):
        delta = index if record.offset_delta is None else record.offset_delta
        body = b"\0" + varint(record.time) + varint(delta) + sized(record.key) + sized(record.value)
        body += varint(len(record.headers)) + b"".join(
            sized(k) + sized(v) for k, v in record.headers
        )
        parts.append(sized(body))
    return b"".join(parts)


def compress(codec: Codec, data: bytes) -> bytes:
    """Python has only gzip. The others get a frame around one stored block of up to 64 KiB."""
    match codec:
        case Codec.NONE:
            return data
        case Codec.GZIP:
            return gzip.compress(data, mtime=0)
        case Codec.SNAPPY:
            return uvarint(len(data)) + b"\xf4" + struct.pack("<H", len(data) - 1) + data
        case Codec.LZ4:
            return (
                b"\x04\x22\x4d\x18\x60\x40\x82"
                + struct.pack("<I", len(data) | 1 << 31)
                + data
                + bytes(4)
            )
        case Codec.ZSTD:
            return b"\x28\xb5\x2f\xfd\x00\x38" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def xerial(block: bytes) -> bytes:
    """The framing that Java puts around snappy."""
    return b"\x82SNAPPY\0" + struct.pack(">iii", 1, 1, len(block)) + block


def open_batches(data: bytes) -> list[Struct]:
    """Every whole batch. One that is cut off is dropped, as every client drops it."""
    reader, batches = Reader(data), []
    while reader.remaining >= struct.calcsize(_PREFIX):
        fields = dict(zip(_PREFIX_FIELDS, reader.unpack(_PREFIX), strict=True))
        length = fields.pop("Length") - _AFTER_LENGTH
        if length > reader.remaining:
            break
        checked = reader.take(length)
        if fields.pop("Crc") != crc32c(checked):
            raise Malformed(f"the batch at offset {fields['BaseOffset']} has a wrong checksum")
        batches.append(fields | _open_checked(Reader(checked)))
    return batches


def _open_checked(reader: Reader) -> Struct:
    fields = dict(zip(_CHECKED_FIELDS, reader.unpack(_CHECKED), strict=True))
    codec = fields["Attributes"] & 7
    if codec == Codec.GZIP:
        try:
            reader = Reader(gzip.decompress(reader.take(reader.remaining)))
        except (OSError, EOFError, zlib.error) as error:
            raise Malformed(f"a gzip batch does not open: {error}") from error
    if codec in (Codec.NONE, Codec.GZIP):
        fields["Contents"] = [reader.take(reader.varint()) for _ in range(fields["Count"])]
        reader.finish()
    return fields


def _crc_of_byte(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF
