"""The transaction coordinator: InitProducerId, AddPartitionsToTxn, EndTxn, and what shows them."""

from harness.connection import Request, request
from harness.runner import scenario
from harness.session import Session

from .common import (
    TOPIC_RESOURCE,
    TRANSACTION_KEY,
    TRANSACTIONS_TOPIC,
    Topic,
    create_topic,
    delete_topic,
    describe_configs,
    metadata,
    missing_topic,
    produce,
    sequenced,
)
from .members import Member
from .transactors import (
    ABORT,
    COMMIT,
    STATES,
    UNISSUED_ID,
    Transactor,
    await_markers,
    check_state,
    describe_transactions,
    ended,
    enrol,
    impostors,
    in_state,
    new_transactor,
    replaced,
)

MAX_TIMEOUT_MS = 900_000
EPOCHS_BEHIND = {"this epoch": 0, "the last epoch": 1, "an older epoch": 2}


@scenario("FindCoordinator", since=1)
def coordinators(s: Session) -> None:
    def find(*keys: str) -> Request:
        return request(
            "FindCoordinator", KeyType=TRANSACTION_KEY, Key=keys[0], CoordinatorKeys=keys
        )

    s.check("an id", find(s.name("x")))
    s.check("empty key", find(""))
    if s.version >= 4:
        s.check("several", find(s.name("x"), s.name("y"), s.name("x")))


@scenario("Metadata", once=True)
def state_topic(s: Session) -> None:
    listing = s.check("listed", metadata(TRANSACTIONS_TOPIC))
    topic = Topic(TRANSACTIONS_TOPIC, listing["Topics"][0]["TopicId"])
    keys = ["cleanup.policy", "compression.type", "segment.bytes", "unclean.leader.election.enable"]
    s.check("settings", describe_configs(TOPIC_RESOURCE, topic.name, keys))
    s.check("written to", produce(topic, sequenced(UNISSUED_ID, 0)))


@scenario("InitProducerId")
def initialising(s: Session) -> None:
    topic, newcomer = create_topic(s, "t"), Transactor(s.name("x"))
    for timeout_ms in (-1, 0, MAX_TIMEOUT_MS + 1):
        s.check(f"timeout of {timeout_ms}", newcomer.but(timeout_ms=timeout_ms).init())
    s.check("refusals create nothing", describe_transactions(newcomer.name))
    s.check("first", newcomer.init())
    second = newcomer.after(s.check("second", newcomer.but(timeout_ms=MAX_TIMEOUT_MS).init()))
    check_state(s, "the new timeout", second)
    enrol(s, second, topic)
    s.check("during a transaction", newcomer.init())
    check_state(s, "which is aborted", second)
    current = newcomer.after(s.check("after the abort", newcomer.init()))
    check_state(s, "taken over", current)
    if s.version >= 3:
        s.check("fenced", second.init())
        s.check("renewing", current.init())
        s.check("renewing again", current.init())
        for case, impostor in impostors(current).items():
            s.check(case, impostor.init())


@scenario("InitProducerId", once=True)
def renewing(s: Session) -> None:
    topic = create_topic(s, "t")
    for state in STATES:
        for caller, behind in EPOCHS_BEHIND.items():
            case = f"{state}, {caller}"
            producer = in_state(s, state, case, topic)
            init = producer.but(epoch=producer.epoch - behind).init()
            s.check(case, init)
            check_state(s, f"{case}, the state", producer)
            s.check(f"{case}, again", init)


@scenario("AddPartitionsToTxn")
def enrolling(s: Session) -> None:
    topic, other, missing = create_topic(s, "t", 3), create_topic(s, "u"), missing_topic(s)
    fenced = new_transactor(s)
    producer = replaced(s, fenced)
    s.check("missing partition", producer.add({topic: [0, 3, -1], other: [0]}))
    s.check("missing topic", producer.add({topic: [0], missing: [0]}))
    s.check("fenced", fenced.add({topic: [0]}))
    s.check("fenced, and a missing topic", fenced.add({topic: [0], missing: [0]}))
    for case, impostor in impostors(producer).items():
        s.check(case, impostor.add({topic: [0]}))
    check_state(s, "refusals begin nothing", producer)
    s.check("first", producer.add({topic: [0]}))
    s.check("again", producer.add({topic: [0]}))
    s.check("more", producer.add({topic: [1, 0], other: [0]}))
    s.check("one partition twice", producer.add({topic: [1, 1]}))
    s.check("no partitions", producer.add({topic: []}))
    check_state(s, "the transaction", producer)
    ended(s, producer, COMMIT, protocol=1)
    s.check("the next transaction", producer.add({topic: [2]}))
    check_state(s, "has only its own", producer)
    idle = new_transactor(s, "idle")
    s.check("no topics", idle.add({}))
    check_state(s, "after no topics", idle)


@scenario("AddPartitionsToTxn", since=4)
def verifying(s: Session) -> None:
    topic, fenced, other = create_topic(s, "t", 2), new_transactor(s), new_transactor(s, "y")
    producer = replaced(s, fenced)
    s.check("no transaction", producer.add({topic: [0]}, verify_only=True))
    enrol(s, producer, topic)
    s.check("enrolled", producer.add({topic: [0]}, verify_only=True))
    s.check("enrolled and not", producer.add({topic: [0, 1]}, verify_only=True))
    s.check("missing partition", producer.add({topic: [0, 2]}, verify_only=True))
    s.check("fenced", fenced.add({topic: [0]}, verify_only=True))
    both = [producer.add({topic: [1]}, verify_only=True), other.add({topic: [1]})]
    s.check(
        "two transactions", both[0].but(Transactions=[r.fields["Transactions"][0] for r in both])
    )
    check_state(s, "verifying adds nothing", producer)
    ended(s, producer, COMMIT, protocol=1)
    s.check("ended", producer.add({topic: [0]}, verify_only=True))


@scenario("AddPartitionsToTxn", once=True)
def beginning(s: Session) -> None:
    topic = create_topic(s, "t", 2)
    for state in STATES:
        producer = in_state(s, state, state, topic)
        s.check(
            f"{state}, the last epoch", producer.but(epoch=producer.epoch - 1).add({topic: [1]})
        )
        s.check(f"{state}, this epoch", producer.add({topic: [1]}))


@scenario("EndTxn")
def ending(s: Session) -> None:
    topic, fenced = create_topic(s, "t"), new_transactor(s)
    producer = enrol(s, replaced(s, replaced(s, fenced)), topic)
    s.check("fenced", fenced.end(COMMIT))
    for case, impostor in impostors(producer).items():
        s.check(case, impostor.end(ABORT))
    for case, outcome in {"commit": COMMIT, "abort": ABORT}.items():
        s.check(case, enrol(s, producer, topic).end(outcome))
        check_state(s, f"after the {case}", producer)
        s.check(f"{case} again", producer.end(outcome))
        s.check(f"the opposite of the {case}", producer.end(not outcome))
        producer = await_markers(s, producer)
    enrol(s, producer, topic)
    delete_topic(s, topic)
    s.check("a deleted topic", producer.end(COMMIT))
    check_state(s, "needs no marker", producer)


@scenario("EndTxn", since=4)
def ending_in_each_state(s: Session) -> None:
    topic = create_topic(s, "t")
    for state in STATES:
        for caller, behind in EPOCHS_BEHIND.items():
            for verb, outcome in {"commit": COMMIT, "abort": ABORT}.items():
                case = f"{state}, {verb} by {caller}"
                producer = in_state(s, state, case, topic)
                s.check(case, producer.but(epoch=producer.epoch - behind).end(outcome))
                check_state(s, f"{case}, the state", producer)


@scenario("EndTxn", once=True)
def nameless(s: Session) -> None:
    """Once, since Kafka fails a write while it checks another with the same transactional id."""
    topic, producer = create_topic(s, "t"), new_transactor(s).but(name="")
    s.check("enrolling", producer.add({topic: [0]}))
    s.check("enrolling offsets", producer.add_offsets(s.name("g")))
    s.check("writing", producer.write(topic))
    s.check("committing an offset", producer.commit_offset(Member(s.name("g")), topic))
    s.check("ending", producer.end(ABORT))


@scenario("DescribeTransactions")
def described(s: Session) -> None:
    topic = create_topic(s, "t")
    names = [in_state(s, state, state, topic).name for state in STATES]
    s.check("every state", describe_transactions(*names))
    s.check("unknown id", describe_transactions(s.name("missing"), names[0]))
    s.check("empty id", describe_transactions(""))
    s.check("one id twice", describe_transactions(names[0], names[0]))
    s.check("no ids", describe_transactions())


@scenario("ListTransactions")
def listed(s: Session) -> None:
    def check(case: str, **filters: object) -> None:
        s.check_listing(case, request("ListTransactions", **filters))

    topic = create_topic(s, "t")
    empty, ongoing, *_ = [in_state(s, state, state, topic) for state in STATES]
    check("all")
    for states in (
        ["Ongoing"],
        ["Empty", "CompleteAbort", "nonsense"],
        ["ongoing"],
        ["PrepareCommit", "PrepareAbort", "PrepareEpochFence", "Dead"],
    ):
        check(f"states {states}", StateFilters=states)
    check("producer ids", ProducerIdFilters=[empty.id, ongoing.id, UNISSUED_ID])
    check("ids and states", ProducerIdFilters=[empty.id, ongoing.id], StateFilters=["Empty"])
    if s.version >= 1:
        check("running for any time", DurationFilter=0)
        check("running for an hour", DurationFilter=3_600_000)
    if s.version >= 2:
        for pattern in ("", ".*ongoing", "ongoing", r".*(commit|abort)\w+ under [12]", "(", "a)(b"):
            check(f"pattern {pattern!r}", TransactionalIdPattern=pattern)
