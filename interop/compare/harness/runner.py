"""Declares scenarios, and plays them against one broker."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from threading import Event

from .connection import Address, Broker, Connection, request
from .primitives import Malformed
from .session import Observation, Session, Stuck
from .spec import Spec

Script = Callable[[Session], None]

_AT_ONCE = 4
# Moldau's own APIs, of which Kafka knows nothing, have this key or a higher one.
_FIRST_OWN_KEY = 20_000


@dataclass(frozen=True)
class Scenario:
    name: str
    api: str
    script: Script
    since: int
    once: bool
    alone: bool

    def versions(self, spec: Spec, served: dict[str, range]) -> list[int]:
        valid = spec.messages[self.api + "Request"].versions
        versions = [v for v in served.get(self.api, ()) if v in valid and v >= self.since]
        return versions[-1:] if self.once else versions


SCENARIOS: list[Scenario] = []


def scenario(
    api: str, *, since: int = 0, once: bool = False, alone: bool = False
) -> Callable[[Script], Script]:
    """Runs a script for each version of `api` from `since` on, or just `once` for the newest.

    A script that changes or reads cluster-wide settings, or that others would disturb, runs `alone`.
    """

    def register(script: Script) -> Script:
        name = f"{script.__module__.rpartition('.')[2]}.{script.__name__}"
        SCENARIOS.append(Scenario(name, api, script, since, once, alone))
        return script

    return register


Play = tuple[Scenario, int]


@dataclass
class Transcript:
    observations: dict[tuple[str, int], Observation] = field(default_factory=dict)
    """By `scenario: case` and the version under test."""
    failures: dict[tuple[str, int], str] = field(default_factory=dict)
    """Why a scenario stopped early, by its name and the version under test."""


def advertised(spec: Spec, address: Address) -> dict[str, range]:
    with closing(Connection(spec, address)) as connection:
        reply = connection.receive(connection.send(request("ApiVersions"), 0))
    if "Outcome" in reply:
        raise Stuck(f"ApiVersions: {reply['Outcome']}")
    return {
        spec.names.get(api["ApiKey"], f"key {api['ApiKey']}"): range(
            api["MinVersion"], api["MaxVersion"] + 1
        )
        for api in reply["ApiKeys"]
        if api["ApiKey"] < _FIRST_OWN_KEY
    }


def play_all(
    spec: Spec,
    broker: Broker,
    served: dict[str, range],
    plays: list[Play],
    run_id: str,
    stop: Event,
) -> Transcript:
    transcript = Transcript()

    def play(number: int) -> None:
        chosen, version = plays[number]
        # Each further version would most likely wait just as long for the same thing.
        if stop.is_set() or any(name == chosen.name for name, _ in list(transcript.failures)):
            return
        session = Session(spec, broker, served, chosen.api, version, f"{run_id}-{number:04}-")
        try:
            with closing(session):
                chosen.script(session)
            for case, seen in session.observations().items():
                transcript.observations[f"{chosen.name}: {case}", version] = seen
        except (Stuck, Malformed, OSError, LookupError) as error:
            transcript.failures[chosen.name, version] = f"{type(error).__name__}: {error}"

    for alone in (False, True):
        with ThreadPoolExecutor(1 if alone else _AT_ONCE) as pool:
            list(
                pool.map(play, [n for n, (chosen, _) in enumerate(plays) if chosen.alone == alone])
            )
    return transcript
