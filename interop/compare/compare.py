"""Sends every advertised version of every API to Kafka and to Moldau, and compares the replies."""

import argparse
import secrets
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

import scenarios
import secured
from harness import verdict
from harness.connection import Address, Broker
from harness.differences import read_listed, show
from harness.primitives import Malformed
from harness.runner import SCENARIOS, Play, Transcript, advertised, play_all
from harness.session import Session, Stuck
from harness.spec import Spec
from scenarios.common import await_coordinators
from secured.cast import create_cast

HERE = Path(__file__).parent


def address(text: str) -> Address:
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT")
    return Address(host.strip("[]"), int(port))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka", type=address, required=True, metavar="HOST:PORT")
    parser.add_argument("--moldau", type=address, required=True, metavar="HOST:PORT")
    parser.add_argument(
        "--logins",
        type=address,
        nargs=2,
        metavar=("KAFKA", "MOLDAU"),
        help="the brokers' listeners with SASL: run the scenarios of secured/ instead",
    )
    parser.add_argument(
        "--jar", type=Path, required=True, help="kafka-clients, for its message layouts"
    )
    parser.add_argument(
        "--both-kafka", action="store_true", help="--moldau is a second Kafka: allow no difference"
    )
    parser.add_argument("--show", action="store_true", help="print each of Kafka's replies")
    parser.add_argument(
        "name", nargs="?", default="", metavar="NAME", help="only scenarios with this in the name"
    )
    return parser.parse_args()


def greet(spec: Spec, broker: Broker) -> dict[str, range]:
    """Returns what the broker advertises, once it can coordinate groups and transactions."""
    try:
        served = advertised(spec, broker.address)
        with closing(Session(spec, broker, served, "ApiVersions", 0, "compare-")) as session:
            await_coordinators(session)
            if broker.login:
                create_cast(session)
    except (OSError, Stuck, Malformed) as error:
        host, port = broker.address
        sys.exit(f"no working broker at {host}:{port} ({error}); see README.md")
    return served


def play_on_both(
    spec: Spec, brokers: list[Broker], served: dict[str, range], plays: list[Play]
) -> list[Transcript]:
    run_id, stop = "c" + secrets.token_hex(3), Event()
    with ThreadPoolExecutor() as pool:
        try:
            return list(
                pool.map(
                    lambda broker: play_all(spec, broker, served, plays, run_id, stop), brokers
                )
            )
        finally:
            stop.set()


def main() -> int:
    options, started = arguments(), time.monotonic()
    try:
        spec = Spec(options.jar)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        sys.exit(f"cannot use {options.jar} ({error}); pass the kafka-clients jar")
    differences = (HERE / "secured" if options.logins else HERE) / "differences.toml"
    try:
        listed = [] if options.both_kafka else read_listed(differences)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read {differences}: {error}")
    scenarios.load(secured if options.logins else scenarios)
    chosen = [scenario for scenario in SCENARIOS if options.name in scenario.name]
    if not chosen:
        names = ", ".join(scenario.name for scenario in SCENARIOS)
        sys.exit(f"no scenario matches {options.name!r}; there are {names}")

    brokers = list(map(Broker, (options.kafka, options.moldau), options.logins or (None, None)))
    kafka_serves, served = (greet(spec, broker) for broker in brokers)
    if options.both_kafka:
        served = {
            api: versions
            for api, versions in served.items()
            if any(s.api == api for s in SCENARIOS)
        }
    plays = [
        (scenario, version) for scenario in chosen for version in scenario.versions(spec, served)
    ]
    kafka, moldau = play_on_both(spec, brokers, served, plays)
    if options.show:
        for (case, version), seen in sorted(kafka.observations.items()):
            print(f"{case} (v{version}) {show(seen.reply)}")

    comparison = verdict.compare(kafka, moldau, listed)
    stopped = verdict.stopped("Kafka", kafka) + verdict.stopped("Moldau", moldau)
    problems = verdict.unlisted(comparison) + verdict.wrong_ranges(kafka_serves, served) + stopped
    if not plays:
        problems.append(
            f"NOTHING COMPARED: Moldau advertises no API of the scenarios {options.name!r}"
        )
    if not options.name and not stopped:
        if options.logins:
            # Produce is advertised from version 0, which no client sends.
            served["Produce"] = spec.messages["ProduceRequest"].versions
        problems += verdict.stale(comparison) + verdict.never_sent(comparison, served)
    for problem in problems:
        print(problem, end="\n\n")
    print(
        f"{'FAILED' if problems else 'ok'}: {comparison.replies} replies compared"
        f" over {len(comparison.sent)} versions of {len({api for api, _ in comparison.sent})} APIs"
        f" in {time.monotonic() - started:.0f} s;"
        f" {sum(map(bool, comparison.matched.values()))} listed differences,"
        f" {len(problems)} problems"
    )
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
