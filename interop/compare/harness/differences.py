"""Finds where two replies differ, and reads the list of differences that may stay."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .normalize import ByIdentity
from .spec import Struct

_ABSENT = "<absent>"


@dataclass(frozen=True, order=True)
class Difference:
    field: str
    kafka: str
    moldau: str


def differences(kafka: Struct, moldau: Struct) -> list[Difference]:
    if "Outcome" in kafka or "Outcome" in moldau:
        outcomes = [reply.get("Outcome", "a reply") for reply in (kafka, moldau)]
        return list(_walk("Outcome", *outcomes))
    return list(_walk("", kafka, moldau))


def _walk(path: str, kafka: Any, moldau: Any) -> Iterator[Difference]:
    if kafka == moldau:
        return
    if isinstance(kafka, dict) and isinstance(moldau, dict):
        for key in kafka | moldau:
            step = f"[{key}]" if isinstance(kafka, ByIdentity) else f".{key}" if path else key
            yield from _walk(path + step, kafka.get(key, _ABSENT), moldau.get(key, _ABSENT))
    elif isinstance(kafka, list) and isinstance(moldau, list) and len(kafka) == len(moldau):
        for index, pair in enumerate(zip(kafka, moldau, strict=True)):
            yield from _walk(f"{path}[{index}]", *pair)
    else:
        yield Difference(path, show(kafka), show(moldau))


def show(value: Any) -> str:
    if isinstance(value, ByIdentity):
        return show(list(value.values()))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {show(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(show, value)) + "]"
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value) or '""'


@dataclass(frozen=True)
class Listed:
    """One entry of differences.toml, which explains the keys."""

    reason: str
    cases: tuple[str, ...]
    fields: tuple[str, ...]
    kafka: str = "*"
    moldau: str = "*"

    def patterns(self) -> set[str]:
        return {f"case {case!r}" for case in self.cases} | {
            f"field {field!r}" for field in self.fields
        }

    def patterns_matching(self, case: str, difference: Difference) -> set[str]:
        """Empty unless this entry covers the difference."""
        cases = {f"case {pattern!r}" for pattern in self.cases if _matches(pattern, case)}
        fields = {
            f"field {pattern!r}" for pattern in self.fields if _matches(pattern, difference.field)
        }
        values = _matches(self.kafka, difference.kafka) and _matches(self.moldau, difference.moldau)
        return cases | fields if cases and fields and values else set()


def _matches(pattern: str, text: str) -> bool:
    # Not fnmatch, to which the brackets of a field's path are special.
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL) is not None


def read_listed(path: Path) -> list[Listed]:
    entries = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("difference", [])
    listed = []
    for number, entry in enumerate(entries, 1):
        complete = entry.get("reason") and all(
            isinstance(entry.get(key), list) for key in ("cases", "fields")
        )
        if not complete or entry.keys() - {"reason", "cases", "fields", "kafka", "moldau"}:
            raise ValueError(
                f"entry {number} needs a reason and lists of cases and fields;"
                " kafka and moldau are optional"
            )
        listed.append(
            Listed(**entry | {"cases": tuple(entry["cases"]), "fields": tuple(entry["fields"])})
        )
    return listed
