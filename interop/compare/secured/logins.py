"""The steps of a SASL login, in order and out of it."""

from harness.connection import Connection, Request, request
from harness.runner import scenario
from harness.session import Session
from scenarios.common import metadata
from scenarios.rights import PASSWORD

from .cast import MECHANISM, final_message, first_message


def handshake(mechanism: str = MECHANISM) -> Request:
    return request("SaslHandshake", Mechanism=mechanism)


def step(s: Session, case: str, connection: Connection, token: bytes) -> bytes:
    """Returns the broker's token, of which only the first letter is compared."""
    sent = s.start(request("SaslAuthenticate", AuthBytes=token), on=connection)
    reply = s.receive(sent)
    answer: bytes = reply.get("AuthBytes", b"")
    s.record(case, sent, reply | {"AuthBytes": answer[:1]})
    return answer


def shaken(s: Session) -> Connection:
    connection = s.connect(for_login=True)
    s.receive(s.start(handshake(), 1, connection))
    return connection


@scenario("SaslHandshake")
def handshakes(s: Session) -> None:
    for case, message in {
        "offered": handshake(),
        "not offered": handshake("GSSAPI"),
        "no mechanism": handshake(""),
        "left out": metadata(),
    }.items():
        s.finish(case, s.start(message, on=s.connect(for_login=True)))


@scenario("SaslAuthenticate")
def scram(s: Session) -> None:
    for case, password in {"right": PASSWORD, "wrong": "guess"}.items():
        connection = shaken(s)
        challenge = step(s, f"{case}, first", connection, first_message("nobody"))
        step(s, f"{case}, final", connection, final_message("nobody", challenge, password))
        s.finish(f"{case}, afterwards", s.start(metadata(), on=connection))
    step(s, "an unknown user", shaken(s), first_message(s.name("missing")))
    step(s, "nonsense", shaken(s), b"nonsense")
    step(s, "no handshake", s.connect(for_login=True), first_message("nobody"))
    s.finish("another request instead", s.start(metadata(), on=shaken(s)))
