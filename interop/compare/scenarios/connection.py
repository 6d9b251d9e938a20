"""ApiVersions, SaslHandshake, and what holds for any request on a connection."""

import struct

from harness.connection import request
from harness.records import batch
from harness.runner import scenario
from harness.session import Session

from .common import LATEST, NODE, create_topic, fetch, list_offsets, metadata, produce

HELLO = request("ApiVersions", ClientSoftwareName="compare", ClientSoftwareVersion="1.0")


@scenario("ApiVersions")
def api_versions(s: Session) -> None:
    s.check("hello", HELLO)
    s.finish("null client id", s.connect().send(HELLO, s.version, client_id=None))
    if s.version >= 3:
        s.check("bad software name", HELLO.but(ClientSoftwareName="two words"))
        s.check("empty software version", HELLO.but(ClientSoftwareVersion=""))
    if s.version >= 5:
        cluster = s.send(metadata())["ClusterId"]
        s.check("hello to this node", HELLO.but(ClusterId=cluster, NodeId=NODE))
        s.check("wrong node", HELLO.but(ClusterId=cluster, NodeId=7))
        s.check("wrong cluster", HELLO.but(ClusterId="another", NodeId=NODE))
        s.check("cluster without node", HELLO.but(ClusterId=cluster))
        s.check("node without cluster", HELLO.but(NodeId=NODE))


@scenario("ApiVersions", once=True)
def unsupported_versions(s: Session) -> None:
    sent = s.start(HELLO, s.version + 1)
    s.finish("ApiVersions too new", sent)
    s.finish("the connection survives", s.start(metadata(), on=sent.connection))
    for api, versions in s.served.items():
        if api not in s.spec.keys or api == "ApiVersions":
            continue
        s.check(f"{api} too new", request(api), versions.stop)
        if versions.start > 0:
            s.check(f"{api} too old", request(api), versions.start - 1)


@scenario("Metadata", once=True)
def malformed(s: Session) -> None:
    header = struct.pack(">hhih", s.spec.keys["Metadata"], 1, 1, -1)
    frames = {
        "empty frame": b"",
        "half a header": header[:5],
        "no body": header,
        "unknown API": struct.pack(">hhih", 999, 0, 1, -1),
        "array longer than the frame": header + struct.pack(">i", 1000),
        "string longer than the frame": header + struct.pack(">ih", 1, 1000),
        "null where none is allowed": header + struct.pack(">ih", 1, -1),
        "bytes after the body": header + struct.pack(">i", 0) + b"more",
    }
    for case, frame in frames.items():
        s.finish(case, s.connect().send_frame(frame, "Metadata", 1))
    flexible = struct.pack(">hhih", s.spec.keys["Metadata"], 12, 1, -1)
    one_tag = b"\x01\x63\x02ab"
    frame = flexible + one_tag + b"\x01\x00\x00" + one_tag
    s.finish("unknown tags", s.connect().send_frame(frame, "Metadata", 12))


@scenario("Fetch", once=True)
def order(s: Session) -> None:
    topic, line = create_topic(s, "t"), s.connect()
    pipelined = {
        "a parked fetch": s.start(fetch(topic).but(MaxWaitMs=200, MinBytes=1), on=line),
        "a write behind it": s.start(produce(topic, batch(2)), on=line),
        "a write with acks=1": s.start(produce(topic, batch(3)).but(Acks=1), on=line),
        "a write with acks=all": s.start(produce(topic, batch(1)), on=line),
        "a read behind the writes": s.start(list_offsets(topic, LATEST), on=line),
    }
    for case, sent in pipelined.items():
        s.finish(case, sent)


@scenario("SaslHandshake")
def sasl_on_plaintext(s: Session) -> None:
    s.check("known mechanism", request("SaslHandshake", Mechanism="PLAIN"))
    s.check("unknown mechanism", request("SaslHandshake", Mechanism="NOPE"))
