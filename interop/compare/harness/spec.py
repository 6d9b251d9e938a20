"""Kafka's message layouts, read from `common/message/*.json` in the kafka-clients jar."""

import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Struct = dict[str, Any]


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    """A primitive's name, or `struct`. For an array, the type of its elements."""
    is_array: bool
    versions: range
    nullable: range
    never_compact: bool
    tag: int | None
    default: str | None
    fields: tuple["Field", ...]


@dataclass(frozen=True)
class Message:
    versions: range
    flexible: range
    fields: tuple[Field, ...]


class Spec:
    """Every message by name, and every API's key."""

    def __init__(self, jar: Path) -> None:
        self.messages: dict[str, Message] = {}
        self.keys: dict[str, int] = {}
        with zipfile.ZipFile(jar) as archive:
            for path in archive.namelist():
                if re.fullmatch(r"common/message/\w+\.json", path):
                    self._add(json.loads(re.sub(r"(?m)^\s*//.*$", "", archive.read(path).decode())))
        if not self.keys:
            raise ValueError("it holds no common/message/*.json")
        self.names = {key: name for name, key in self.keys.items()}

    def _add(self, layout: Struct) -> None:
        shared = {struct["name"]: struct["fields"] for struct in layout.get("commonStructs", [])}
        self.messages[layout["name"]] = Message(
            versions=_versions(layout["validVersions"]),
            flexible=_versions(layout.get("flexibleVersions", "none")),
            fields=tuple(_field(field, shared) for field in layout.get("fields", [])),
        )
        if layout["type"] == "request":
            self.keys[layout["name"].removesuffix("Request")] = layout["apiKey"]


def _field(layout: Struct, shared: dict[str, list[Struct]]) -> Field:
    element = layout["type"].removeprefix("[]")
    children = layout.get("fields") or shared.get(element, [])
    return Field(
        name=layout["name"][0].upper() + layout["name"][1:],
        type="struct" if children else element,
        is_array=layout["type"].startswith("[]"),
        versions=_versions(layout.get("versions") or layout["taggedVersions"]),
        nullable=_versions(layout.get("nullableVersions", "none")),
        never_compact=layout.get("flexibleVersions") == "none",
        tag=int(layout["tag"]) if "tag" in layout else None,
        default=str(layout["default"]) if "default" in layout else None,
        fields=tuple(_field(child, shared) for child in children),
    )


def _versions(text: str) -> range:
    if text == "none":
        return range(0)
    if text.endswith("+"):
        return range(int(text[:-1]), 2**15)
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)
