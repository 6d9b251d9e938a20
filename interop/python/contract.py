"""The command line and the line formats that every driver shares: see ../README.md."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

Headers = list[tuple[str, bytes]]
Produce = Callable[[str, str, str, Headers], None]
Consume = Callable[[str, str, str, int], None]
Member = Callable[[str, str, str, str, str | None], None]
Transact = Callable[[str, str, str], None]


class Login(NamedTuple):
    """The `LOGIN_*` variables."""

    protocol: str
    authority: str
    key: str
    mechanism: str
    user: str
    secret: str


def login() -> Login | None:
    """How to log in, if the environment says."""
    if "LOGIN_PROTOCOL" not in os.environ:
        return None
    return Login(*(os.environ[f"LOGIN_{field.upper()}"] for field in Login._fields))


def run(
    produce: Produce,
    consume: Consume,
    member: Member | None = None,
    transact: Transact | None = None,
) -> None:
    """Calls the function that the command line names."""
    match sys.argv[1:]:
        case ["produce", bootstrap, topic, codec, *headers]:
            pairs = (header.split("=", 1) for header in headers)
            produce(bootstrap, topic, codec, [(name, value.encode()) for name, value in pairs])
        case ["consume", bootstrap, topic, group, count]:
            consume(bootstrap, topic, group, int(count))
        case ["member", bootstrap, topic, group, protocol, *instance] if member:
            member(bootstrap, topic, group, protocol, instance[0] if instance else None)
        case ["transact", bootstrap, topic, transactional_id] if transact:
            transact(bootstrap, topic, transactional_id)
        case arguments:
            sys.exit(f"cannot run {arguments}: interop/README.md lists the commands")


def input_records() -> Iterator[tuple[bytes, bytes]]:
    """Yields each key and value as soon as its line arrives."""
    for line in sys.stdin.buffer:
        key, value = line.removesuffix(b"\n").split(b"\t", 1)
        yield key, value


def print_record(
    partition: int, offset: int, key: bytes, value: bytes, headers: Iterable[tuple[str, bytes]]
) -> None:
    """Writes one `record` line."""
    pairs = b",".join(name.encode() + b"=" + content for name, content in headers)
    _print_line(b"record\t%d\t%d\t%b\t%b\t%b" % (partition, offset, key, value, pairs))


def print_rebalance(event: str, partitions: Iterable[int]) -> None:
    """Writes one `assigned`, `revoked` or `lost` line."""
    _print_line("\t".join([event, *map(str, partitions)]).encode())


def _print_line(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()
