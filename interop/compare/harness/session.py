"""What a scenario works with: one broker, one version of one API, and names of its own."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID

from .connection import NO_REPLY, PATIENCE_SECONDS, Broker, Connection, Request, Sent, request
from .normalize import Normalizer
from .spec import Spec, Struct

_LISTINGS = ("Topics", "Groups", "Results", "TransactionStates", "ConfigResources")
_NAMES = ("Name", "GroupId", "TransactionalId", "ResourceName")


class Stuck(Exception):
    """A scenario's set-up failed, so that its remaining cases would mean nothing."""


@dataclass(frozen=True)
class Observation:
    api: str
    version: int
    reply: Struct


class Session:
    def __init__(
        self,
        spec: Spec,
        broker: Broker,
        served: dict[str, range],
        api: str,
        version: int,
        prefix: str,
    ) -> None:
        self.spec = spec
        self.served = served
        """The versions of each API that Moldau advertises."""
        self.api = api
        self.version = version
        self.prefix = prefix
        self.topics: list[str] = []
        """Deleted when the scenario ends."""
        self._broker = broker
        self._normalizer = Normalizer(prefix, (broker.login or broker.address).port, spec.names)
        self._connections: list[Connection] = []
        self._main: Connection | None = None
        self._observed: dict[str, Observation] = {}

    def name(self, short: str) -> str:
        """A name that no other scenario, version or run has. Reports show only `short`."""
        return self.prefix + short

    def name_topic_id(self, topic_id: UUID, name: str) -> None:
        self._normalizer.learn_topic(topic_id, name)

    def check(self, case: str, message: Request, version: int | None = None) -> Struct:
        """Records the reply for comparison."""
        return self.finish(case, self.start(message, version, self.connection()))

    def check_listing(self, case: str, message: Request) -> None:
        """Like `check`, for a reply that also lists what belongs to other scenarios."""
        sent = self.start(message, on=self.connection())
        self.record(case, sent, self.only_ours(self.receive(sent)))

    def check_unanswered(self, case: str, message: Request) -> None:
        """Like `check`, where no reply is due. A second request behind it saves waiting for one."""
        sent = self.start(message, on=self.connect())
        probe = sent.connection.send(request("ApiVersions"), 0)
        self.finish(case, sent)
        self.receive(probe)

    def check_briefly(self, case: str, message: Request) -> None:
        """Like `check`, with less patience, for a request that Kafka is known to drop."""
        sent = self.start(message)
        self.record(
            case, sent, NO_REPLY if sent.connection.is_silent_for(2) else self.receive(sent)
        )

    def check_parked(self, case: str, sent: Sent) -> None:
        """Records whether the broker still holds a request that nothing should have released."""
        self.record(
            case, sent, {"Outcome": "parked" if sent.connection.is_silent_for(0.05) else "answered"}
        )

    def send(self, message: Request) -> Struct:
        """Set-up: the newest version, and a reply that is not compared."""
        reply = self.receive(self.start(message, self._newest(message.api), self.connection()))
        if "Outcome" in reply:
            raise Stuck(f"{message.api}: {reply['Outcome']}")
        return reply

    def until(self, what: str, message: Request, holds: Callable[[Struct], object]) -> Struct:
        """Repeats a set-up request until its reply satisfies `holds`."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds(reply := self.send(message)):
            if time.monotonic() > deadline:
                raise Stuck(f"waited in vain until {what}; the last reply was {reply}")
            time.sleep(0.01)
        return reply

    def start(
        self, message: Request, version: int | None = None, on: Connection | None = None
    ) -> Sent:
        """Sends without waiting, by default on a new connection.

        The API under test goes out in the version under test, and any other in its newest.
        """
        if version is None:
            version = self.version if message.api == self.api else self._newest(message.api)
        return (on or self.connect()).send(message, version)

    def receive(self, sent: Sent) -> Struct:
        reply = sent.connection.receive(sent)
        self._normalizer.learn(sent.api, reply)
        return reply

    def finish(self, case: str, sent: Sent) -> Struct:
        """Records the reply to a request that `start` sent."""
        reply = self.receive(sent)
        self.record(case, sent, reply)
        return reply

    def record(self, case: str, sent: Sent, reply: Struct) -> None:
        if case in self._observed:
            raise ValueError(f"two cases are called {case!r}")
        self._observed[case] = Observation(sent.api, sent.version, reply)

    def connect(self, *, for_login: bool = False) -> Connection:
        address = self._broker.login if for_login else self._broker.address
        if address is None:
            raise Stuck("the broker has no listener with SASL")
        self._connections.append(Connection(self.spec, address))
        return self._connections[-1]

    def connection(self) -> Connection:
        """The scenario's usual connection, opened anew if the broker closed it."""
        if self._main is None or not self._main.is_open:
            self._main = self.connect()
        return self._main

    def observations(self) -> dict[str, Observation]:
        """Normalized only now, since a reply may mention an id before its owner is told it."""
        return {
            case: Observation(seen.api, seen.version, self._normalizer.reply(seen.api, seen.reply))
            for case, seen in self._observed.items()
        }

    def close(self) -> None:
        try:
            if self.topics:
                topics = [{"Name": name} for name in self.topics]
                self.send(request("DeleteTopics", Topics=topics, TimeoutMs=30_000))
        finally:
            for connection in self._connections:
                connection.close()

    def _newest(self, api: str) -> int:
        if api not in self.served:
            raise Stuck(f"Moldau does not advertise {api}")
        return self.served[api][-1]

    def only_ours(self, value: Struct) -> Struct:
        def is_ours(item: Struct) -> bool:
            name = next((item[key] for key in _NAMES if key in item), self.prefix)
            return self.prefix in str(name)

        return {
            name: [self.only_ours(item) for item in field if is_ours(item)]
            if name in _LISTINGS
            else field
            for name, field in value.items()
        }
