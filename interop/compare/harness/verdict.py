"""Judges two transcripts. Each function returns problems as paragraphs; none means success."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from .differences import Difference, Listed, differences
from .runner import Transcript

_CASES_SHOWN = 6
_VALUE_WIDTH = 300


@dataclass
class Comparison:
    replies: int = 0
    sent: set[tuple[str, int]] = field(default_factory=set)
    unlisted: dict[Difference, dict[str, list[int]]] = field(default_factory=dict)
    """The cases and versions in which each occurred."""
    matched: dict[Listed, set[str]] = field(default_factory=dict)
    """The patterns of each entry that were needed."""


def compare(kafka: Transcript, moldau: Transcript, listed: list[Listed]) -> Comparison:
    result = Comparison(matched={entry: set() for entry in listed})
    stopped = {name for name, _ in kafka.failures | moldau.failures}
    for key in sorted(kafka.observations | moldau.observations):
        case, version = key
        theirs, ours = kafka.observations.get(key), moldau.observations.get(key)
        if theirs and ours:
            result.replies += 1
            result.sent.add((ours.api, ours.version))
            found = differences(theirs.reply, ours.reply)
        elif case.partition(":")[0] in stopped:
            continue
        else:
            found = [
                Difference(
                    "Case", "reached" if theirs else "skipped", "reached" if ours else "skipped"
                )
            ]
        for difference in found:
            covering = {entry: entry.patterns_matching(case, difference) for entry in listed}
            for entry, patterns in covering.items():
                result.matched[entry] |= patterns
            if not any(covering.values()):
                result.unlisted.setdefault(difference, {}).setdefault(case, []).append(version)
    return result


def unlisted(comparison: Comparison) -> list[str]:
    """Differences in just the same cases most likely have one cause, and share a paragraph."""
    by_place: dict[tuple[str, ...], list[Difference]] = defaultdict(list)
    for difference, cases in comparison.unlisted.items():
        by_place[tuple(f"{case} ({_spans(versions)})" for case, versions in cases.items())].append(
            difference
        )
    problems = []
    for places, found in sorted(by_place.items()):
        lines = [f"DIFFERENT {place}" for place in places[:_CASES_SHOWN]]
        if len(places) > _CASES_SHOWN:
            lines.append(f"          and {len(places) - _CASES_SHOWN} more cases")
        lines += [f"    {d.field}: Kafka {_clip(d.kafka)}, Moldau {_clip(d.moldau)}" for d in found]
        problems.append("\n".join(lines))
    return problems


def stale(comparison: Comparison) -> list[str]:
    return [
        f"STALE in differences.toml: {', '.join(sorted(unused))}\n    {entry.reason}"
        for entry, used in comparison.matched.items()
        if (unused := entry.patterns() - used)
    ]


def never_sent(comparison: Comparison, served: dict[str, range]) -> list[str]:
    return [
        f"NEVER COMPARED {api} {_spans(missing)}: add a scenario"
        for api, versions in served.items()
        if (missing := [version for version in versions if (api, version) not in comparison.sent])
    ]


def wrong_ranges(kafka: dict[str, range], moldau: dict[str, range]) -> list[str]:
    return [
        f"WRONG RANGE {api}: Kafka {_spans(kafka.get(api, ())) or 'none'},"
        f" Moldau {_spans(versions)}"
        for api, versions in moldau.items()
        if kafka.get(api) != versions
    ]


def stopped(broker: str, transcript: Transcript) -> list[str]:
    first = {
        name: (version, why)
        for (name, version), why in sorted(transcript.failures.items(), reverse=True)
    }
    return [
        f"STOPPED on {broker} {name} (v{v})\n    {_clip(why)}"
        for name, (v, why) in sorted(first.items())
    ]


def _spans(versions: Iterable[int]) -> str:
    spans: list[list[int]] = []
    for version in sorted(versions):
        if spans and spans[-1][-1] == version - 1:
            spans[-1][1:] = [version]
        else:
            spans.append([version])
    return ", ".join("v" + "-".join(map(str, span)) for span in spans)


def _clip(text: str) -> str:
    return text if len(text) <= _VALUE_WIDTH else text[:_VALUE_WIDTH] + "..."
