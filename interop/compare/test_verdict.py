"""The comparison must fail when it should. These tests need no broker."""

import unittest

from harness import verdict
from harness.differences import Listed
from harness.normalize import Normalizer
from harness.records import batch
from harness.runner import Transcript
from harness.session import Observation
from harness.spec import Struct

CASE = "log.trimming: again"


def transcript(reply: Struct, versions: range = range(3)) -> Transcript:
    normal = Normalizer("run-", 9092, {}).reply("DeleteRecords", reply)
    return Transcript({(CASE, v): Observation("DeleteRecords", v, normal) for v in versions})


def topics(*codes: tuple[str, int]) -> Struct:
    return {"Topics": [{"Name": f"run-{name}", "ErrorCode": code} for name, code in codes]}


class Verdict(unittest.TestCase):
    def judge(self, kafka: Struct, moldau: Struct, *listed: Listed) -> list[str]:
        comparison = verdict.compare(transcript(kafka), transcript(moldau), list(listed))
        return verdict.unlisted(comparison) + verdict.stale(comparison)

    def test_order_and_wording_do_not_count(self) -> None:
        kafka = topics(("a", 0), ("b", 3)) | {"ErrorMessage": "theirs"}
        moldau = topics(("b", 3), ("a", 0)) | {"ErrorMessage": "ours"}
        self.assertEqual(self.judge(kafka, moldau), [])

    def test_a_missing_message_and_a_repeated_element_count(self) -> None:
        self.assertEqual(len(self.judge({"ErrorMessage": "theirs"}, {"ErrorMessage": None})), 1)
        self.assertEqual(len(self.judge(topics(("a", 0)), topics(("a", 0), ("a", 0)))), 1)

    def test_an_abort_counts_only_if_it_begins_among_the_records(self) -> None:
        def fetched(*first_offsets: int) -> Struct:
            aborts = [{"ProducerId": 7, "FirstOffset": offset} for offset in first_offsets]
            return {"Records": batch(3), "AbortedTransactions": aborts}

        self.assertEqual(self.judge(fetched(2, 3), fetched(2)), [])
        self.assertEqual(len(self.judge(fetched(2, 3), fetched())), 1)

    def test_a_difference_is_reported_once_for_all_versions(self) -> None:
        [problem] = self.judge(topics(("a", 0)), topics(("a", 1)))
        where, what = problem.splitlines()
        self.assertEqual(where, f"DIFFERENT {CASE} (v0-2)")
        self.assertEqual(what, "    Topics[a].ErrorCode: Kafka NONE, Moldau OFFSET_OUT_OF_RANGE")

    def test_a_closed_connection_is_an_outcome(self) -> None:
        [problem] = self.judge(topics(), {"Outcome": "closed"})
        self.assertIn("Outcome: Kafka a reply, Moldau closed", problem)

    def test_an_entry_covers_only_its_values(self) -> None:
        entry = Listed("why", (CASE,), ("Topics[*].ErrorCode",), moldau="CORRUPT_MESSAGE")
        self.assertEqual(self.judge(topics(("a", 0)), topics(("a", 2)), entry), [])
        problems = self.judge(topics(("a", 0)), topics(("a", 1)), entry)
        self.assertEqual([problem.split()[0] for problem in problems], ["DIFFERENT", "STALE"])

    def test_one_unused_case_makes_an_entry_stale(self) -> None:
        [problem] = self.judge(
            topics(("a", 0)), topics(("a", 2)), Listed("why", (CASE, "other"), ("*",))
        )
        self.assertIn("STALE in differences.toml: case 'other'", problem)

    def test_every_advertised_version_must_be_compared(self) -> None:
        comparison = verdict.compare(transcript(topics()), transcript(topics()), [])
        self.assertEqual(
            verdict.never_sent(comparison, {"DeleteRecords": range(5)}),
            ["NEVER COMPARED DeleteRecords v3-4: add a scenario"],
        )

    def test_ranges_must_be_kafkas(self) -> None:
        kafka = {"Fetch": range(4, 19), "Produce": range(14), "EndTxn": range(6)}
        self.assertEqual(
            verdict.wrong_ranges(kafka, {"Fetch": range(4, 18), "Produce": range(14)}),
            ["WRONG RANGE Fetch: Kafka v4-18, Moldau v4-17"],
        )
