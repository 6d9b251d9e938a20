"""One socket to a broker: frames, headers, and what becomes of each request."""

import select
import socket
import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

from .codec import decode, encode
from .errors import Error
from .primitives import Malformed, Reader
from .spec import Spec, Struct

PATIENCE_SECONDS = 20.0
MAX_REPLY_BYTES = 64 << 20

CLOSED: Struct = {"Outcome": "closed"}
NO_REPLY: Struct = {"Outcome": "no reply"}


class Address(NamedTuple):
    host: str
    port: int


class Broker(NamedTuple):
    address: Address
    login: Address | None = None
    """Its listener with SASL, if it has one."""


@dataclass(frozen=True)
class Request:
    api: str
    fields: Struct

    def but(self, **fields: Any) -> "Request":
        return Request(self.api, self.fields | fields)


def request(api: str, **fields: Any) -> Request:
    return Request(api, fields)


@dataclass(frozen=True)
class Sent:
    connection: "Connection"
    api: str
    version: int
    correlation_id: int


class Connection:
    def __init__(self, spec: Spec, address: Address) -> None:
        self._spec = spec
        self._socket = socket.create_connection(address, timeout=PATIENCE_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._correlation_id = 0
        self._read_ahead: bytes | None = None
        self.is_open = True

    def close(self) -> None:
        self._socket.close()
        self.is_open = False

    def send(self, message: Request, version: int, client_id: str | None = "compare") -> Sent:
        layout = self._spec.messages[message.api + "Request"]
        self._correlation_id += 1
        header = {
            "RequestApiKey": self._spec.keys[message.api],
            "RequestApiVersion": version,
            "CorrelationId": self._correlation_id,
            "ClientId": client_id,
        }
        header_version = 2 if version in layout.flexible else 1
        frame = encode(self._spec.messages["RequestHeader"], header_version, header)
        return self.send_frame(
            frame + encode(layout, version, message.fields), message.api, version
        )

    def send_frame(self, frame: bytes, api: str, version: int) -> Sent:
        """Sends a header and body as they are. The reply is read as one to that API and version."""
        try:
            self._socket.sendall(struct.pack(">i", len(frame)) + frame)
        except OSError:
            self.close()
        return Sent(self, api, version, int.from_bytes(frame[4:8]))

    def is_silent_for(self, seconds: float) -> bool:
        return self.is_open and not select.select([self._socket], [], [], seconds)[0]

    def receive(self, sent: Sent) -> Struct:
        """The decoded reply, `CLOSED`, or `NO_REPLY` if a later request is answered first."""
        try:
            frame, self._read_ahead = self._read_ahead or self._read_frame(), None
        except OSError as error:
            self.close()
            return NO_REPLY if isinstance(error, TimeoutError) else CLOSED
        if sent.correlation_id < int.from_bytes(frame[:4]) <= self._correlation_id:
            self._read_ahead = frame
            return NO_REPLY
        try:
            return self._decode(sent, frame)
        except Malformed as error:
            raise Malformed(
                f"the reply to {sent.api} v{sent.version} is malformed: {error}"
            ) from error

    def _decode(self, sent: Sent, frame: bytes) -> Struct:
        layout, version, reader = (
            self._spec.messages[sent.api + "Response"],
            sent.version,
            Reader(frame),
        )
        # A client reads ApiVersions before it knows which versions the broker speaks.
        negotiating = sent.api == "ApiVersions"
        if negotiating and int.from_bytes(frame[4:6]) == Error.UNSUPPORTED_VERSION:
            version = 0
        header_version = int(version in layout.flexible and not negotiating)
        header = decode(self._spec.messages["ResponseHeader"], header_version, reader)
        if header["CorrelationId"] != sent.correlation_id:
            raise Malformed(f"correlation id {header['CorrelationId']}, not {sent.correlation_id}")
        body = decode(layout, version, reader)
        reader.finish()
        return body

    def _read_frame(self) -> bytes:
        size = int.from_bytes(self._read(4))
        if size > MAX_REPLY_BYTES:
            raise Malformed(f"a reply claims {size} bytes, and the limit is {MAX_REPLY_BYTES}")
        return self._read(size)

    def _read(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            chunk = self._socket.recv(count - len(data))
            if not chunk:
                raise ConnectionResetError
            data += chunk
        return bytes(data)
