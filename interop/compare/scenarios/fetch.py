"""Fetch: positions, limits, long polls and sessions."""

from harness.connection import Request, request
from harness.records import Codec, batch
from harness.runner import scenario
from harness.session import Session

from .common import (
    MIB,
    append,
    create_topic,
    delete_records,
    delete_topic,
    fetch,
    fetch_entry,
    missing_topic,
    position,
)

# Longer than the script waits, so that a reply proves that something ended the wait.
LONG_POLL = {"MaxWaitMs": 60_000, "MinBytes": 1}
BATCH_BYTES = len(batch(3))


@scenario("Fetch")
def positions(s: Session) -> None:
    topic = create_topic(s, "t", 2)
    append(s, topic, batch(3), batch(3, Codec.GZIP), batch(3))
    for case, offset in {
        "start": 0,
        "inside a batch": 4,
        "end": 9,
        "past the end": 10,
        "negative": -1,
    }.items():
        s.check(case, fetch(topic, position(offset)))
    s.check("empty partition", fetch(topic, position(0, 1)))
    s.check("missing partition", fetch(topic, position(6), position(0, 2)))
    s.check("missing topic", fetch(missing_topic(s)))
    s.check("no topics", request("Fetch"))
    s.check("one partition twice", fetch(topic, position(0), position(6)))
    s.check("read committed", fetch(topic, position(6), position(0, 1)).but(IsolationLevel=1))
    s.check("read committed past the end", fetch(topic, position(10)).but(IsolationLevel=1))
    s.check("with a rack", fetch(topic, position(6)).but(RackId="east"))
    s.send(delete_records(topic, 4))
    s.check("below the log start", fetch(topic, position(3)))
    s.check("log start inside a batch", fetch(topic, position(4)))


@scenario("Fetch")
def zstd(s: Session) -> None:
    topic = create_topic(s, "t")
    append(s, topic, batch(2, Codec.ZSTD))
    s.check("from the producer", fetch(topic))
    configured = create_topic(s, "configured", configs={"compression.type": "zstd"})
    append(s, configured, batch(2))
    s.check("as the topic's codec", fetch(configured))


@scenario("Fetch", since=9)
def epochs(s: Session) -> None:
    topic = create_topic(s, "t")
    append(s, topic, batch(3))
    for case, epoch in {"current": 0, "newer": 1, "older": -2}.items():
        s.check(f"{case} leader epoch", fetch(topic, position(CurrentLeaderEpoch=epoch)))
    if s.version >= 12:
        s.check("logs agree", fetch(topic, position(2, LastFetchedEpoch=0)))
        s.check("logs diverge", fetch(topic, position(5, LastFetchedEpoch=0)).but(**LONG_POLL))
        s.check("last epoch unknown", fetch(topic, position(2, LastFetchedEpoch=3)))


@scenario("Fetch")
def limits(s: Session) -> None:
    topic = create_topic(s, "t", 3)
    for partition in (1, 2):
        append(s, topic, batch(3), batch(3), batch(3), partition=partition)

    def each(limit: int, order: tuple[int, ...] = (0, 1, 2)) -> Request:
        return fetch(topic, *(position(0, index, PartitionMaxBytes=limit) for index in order))

    s.check("partition limit of zero", each(0))
    s.check("partition limit below a batch", each(10))
    s.check("partition limit in request order", each(10, (2, 1)))
    s.check("partition limit of two batches", each(2 * BATCH_BYTES))
    s.check("partition limit inside a batch", each(BATCH_BYTES + 30))
    s.check("total limit of zero", each(MIB).but(MaxBytes=0))
    s.check("total limit below a batch", each(MIB).but(MaxBytes=10))
    s.check("total limit of four batches", each(MIB).but(MaxBytes=4 * BATCH_BYTES))


@scenario("Fetch")
def long_polls(s: Session) -> None:
    topic = create_topic(s, "t", 2)
    s.check("runs out", fetch(topic).but(MaxWaitMs=20, MinBytes=1))
    s.check("no minimum", fetch(topic).but(MaxWaitMs=60_000, MinBytes=0))
    s.check("an error ends it", fetch(topic, position(), position(5, 1)).but(**LONG_POLL))
    s.check("only a missing partition", fetch(topic, position(0, 2)).but(**LONG_POLL))
    beside = s.start(fetch(topic, position(), position(0, 2)).but(**LONG_POLL))
    s.check_parked("beside a missing partition", beside)
    both = fetch(topic, position(), position(0, 1)).but(MaxWaitMs=60_000, MinBytes=2 * BATCH_BYTES)
    parked = s.start(both)
    append(s, topic, batch(3))
    s.check_parked("too few bytes", parked)
    append(s, topic, batch(3), partition=1)
    s.finish("bytes add up across partitions", parked)
    s.check("runs out with too few bytes", fetch(topic).but(MaxWaitMs=20, MinBytes=MIB))


@scenario("Fetch", since=7)
def sessions(s: Session) -> None:
    topic = create_topic(s, "t", 3)
    append(s, topic, batch(3))
    session = s.check("open", fetch(topic, position(), position(0, 1)).but(SessionEpoch=0))[
        "SessionId"
    ]

    def step(epoch: int, message: Request | None = None) -> Request:
        return (message or request("Fetch")).but(SessionId=session, SessionEpoch=epoch)

    s.check("unread data comes again", step(1))
    s.check("caught up", step(2, fetch(topic, position(3))))
    append(s, topic, batch(3), partition=1)
    s.check("new data", step(3))
    s.check("partition added", step(4, fetch(topic, position(3, 1), position(0, 2))))
    s.send(delete_records(topic, 1))
    s.check("log start moved", step(5))
    append(s, topic, batch(3), partition=2)
    forgotten = [{"Topic": topic.name, "TopicId": topic.id, "Partitions": [2]}]
    s.check("partition forgotten", step(6).but(ForgottenTopicsData=forgotten))
    s.check("an error", step(7, fetch(topic, position(99))))
    s.check("the error again", step(8))
    s.check("repeated epoch", step(8))
    s.check("skipped epoch", step(20))
    s.check("survives wrong epochs", step(9, fetch(topic, position(3))))
    s.check("missing topic added", step(10, fetch(missing_topic(s))))
    s.check("unknown session", step(1).but(SessionId=session ^ 0x5555))
    s.check("no session with an epoch", step(1).but(SessionId=0))
    s.check("close", step(-1, fetch(topic, position(3))))
    s.check("after closing", step(11))
    s.check("open with no partitions", request("Fetch", SessionEpoch=0))


@scenario("Fetch", since=7)
def session_fairness(s: Session) -> None:
    topic = create_topic(s, "t", 3)
    everything = fetch(topic, *(position(0, index) for index in range(3)))
    session = s.check("open", everything.but(SessionEpoch=0))["SessionId"]
    for partition in range(3):
        append(s, topic, batch(3), partition=partition)
    for epoch in range(1, 5):
        s.check(
            f"turn {epoch}", request("Fetch", SessionId=session, SessionEpoch=epoch, MaxBytes=1)
        )
    reopened = s.check("reopen", fetch(topic, position(3)).but(SessionId=session, SessionEpoch=0))[
        "SessionId"
    ]
    s.check("the old session is gone", request("Fetch", SessionId=session, SessionEpoch=5))
    other_naming = 12 if s.version >= 13 else 13
    s.check(
        "names and ids mixed", request("Fetch", SessionId=reopened, SessionEpoch=1), other_naming
    )
    s.send(request("Fetch", SessionId=reopened, SessionEpoch=-1))


@scenario("Fetch", since=12)
def recreated_topic(s: Session) -> None:
    old = create_topic(s, "t")
    delete_topic(s, old)
    s.check("deleted", fetch(old))
    new = create_topic(s, "t")
    append(s, new, batch())
    s.check("its namesake", request("Fetch", Topics=[fetch_entry(old)]))
