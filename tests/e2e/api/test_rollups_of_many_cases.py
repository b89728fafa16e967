"""Rollups of enough cases for two threads, for piles, and for labels that are spelled once."""

import csv
import io
from collections import defaultdict
from fractions import Fraction
from random import Random

from tests.support.harness import benchd, to_lines

DAY_S, MONDAY_S, NIGHTS = 86_400, 1_736_121_600, 9
HOSTS = ["a", 'b"\\', "c\u0085", "dé"]


def fleet():
    """A host's cases share their times. Host `a` has two units."""
    rng = Random(1)
    for night in range(NIGHTS):
        for place, host in enumerate(HOSTS):
            for case in range(520):
                unit = "ms" if host == "a" and case < 100 else "us"
                yield {
                    "date": MONDAY_S + night * DAY_S + place,
                    "host": host,
                    "name": f"n{case:03}",
                    "metrics": {"x": {"value": rng.randrange(-999, 9999) / 8, "unit": unit}},
                    **({"conditions": {"tainted": True}} if night == 2 else {}),
                }


def test_many_cases_roll_up_as_few_do(aggregator):
    records = list(fleet())
    aggregator.load(records)
    asked = {"metric": "x", "granularity": "week", "tainted": "include"}
    stats = "mean,min,max,count,sum,last"
    piled = aggregator.get("rollups", **asked, group_by="host", stats=stats)["series"]
    singly = aggregator.get("rollups", **asked, group_by="host", stats=f"{stats},p50")["series"]
    assert piled == [{k: v for k, v in series.items() if k != "p50"} for series in singly]
    assert [series["name"] for series in piled] == HOSTS
    weeks = defaultdict(list)
    for record in records:
        weeks[record["host"], (record["date"] - MONDAY_S) // (7 * DAY_S)].append(
            record["metrics"]["x"]["value"]
        )
    for host, series in zip(HOSTS[1:], piled[1:]):
        values = [weeks[host, 0], weeks[host, 1]]
        assert series["mean"] == [float(sum(map(Fraction, week)) / len(week)) for week in values]
        assert (series["min"], series["max"]) == ([*map(min, values)], [*map(max, values)])
        assert (series["count"], series["tainted"]) == ([*map(len, values)], [520, 0])

    asked |= {"group_by": "name,host", "stats": "count"}
    each = aggregator.get("rollups", **asked)["series"]
    pairs = [(host, f"n{case:03}") for host in HOSTS for case in range(520)]
    assert [series["labels"] for series in each] == [{"host": h, "name": n} for h, n in pairs]
    assert [series["name"] for series in each] == [f"{n} · {h}" for h, n in pairs]
    table = aggregator.request("rollups", **asked, format="csv").body.decode()
    rows = list(csv.DictReader(io.StringIO(table, newline="")))
    assert [row["host"] for row in rows[:: 2 * 520]][:2] == HOSTS[:2]


def test_many_cases_are_grouped_by_labels_dimensions_and_commits(aggregator):
    """Each thread's cases have one unit, and the newest points are in the second."""
    records, expected = [], defaultdict(list)
    for case in range(2100):
        host, unit = ("a", "ms") if case < 1050 else ("b", "us")
        labels = {"host": host, "name": f"n{case}", "shape": f"m={case % 7} k=1"}
        labels |= {"dtype": f"t{case % 5}"} if case % 5 else {}
        for night in range(4):
            metrics = {"x": {"value": case, "unit": unit}}
            when = {"date": MONDAY_S + night * DAY_S + (host == "b"), "commit": f"c{night}"}
            records.append({**labels, **when, "metrics": metrics})
            group = labels.get("dtype"), str(case % 7), when["commit"]
            expected[group].append(case * (1000 if unit == "ms" else 1))
    aggregator.load(records)
    keys = ("dtype", "shape.m", "commit")
    asked = {"metric": "x", "granularity": "year", "stats": "sum,count"}
    found = aggregator.get("rollups", **asked, group_by=",".join(keys))["series"]
    assert len(found) == len(expected)
    assert {
        tuple(map(series["labels"].get, keys)): (series["unit"], series["sum"], series["count"])
        for series in found
    } == {group: ("us", [sum(values)], [len(values)]) for group, values in expected.items()}

    kept = aggregator.get("rollups", **asked, group_by="name", where="dtype!=t1")["series"]
    assert {series["name"]: series["sum"] for series in kept} == {
        f"n{case}": [4 * case] for case in range(2100) if case % 5 != 1
    }


def test_weeks_that_are_added_side_by_side_are_those_added_one_by_one(aggregator):
    """A percentile makes it go one by one. Later hosts bring weeks before, among and after those of
    the first, and some miss nights."""
    rng = Random(2)
    nights = {"a": range(70, 200), "b": range(3, 150), "c": range(100, 300), "d": range(0, 300, 9)}
    records = [
        {
            "date": MONDAY_S + night * DAY_S + rng.randrange(3),
            "host": host,
            "metrics": {"x": rng.uniform(-1, 9)},
            "conditions": {"tainted": rng.random() < 0.1},
        }
        for host in nights
        for night in nights[host]
        if host == "b" or night % 50 != 49 and not 120 < night < 140
    ]
    aggregator.load(records)
    asked = {"metric": "x", "granularity": "week", "tainted": "include", "group_by": ""}
    stats = "mean,min,max,count,sum,last"
    (together,) = aggregator.get("rollups", **asked, stats=stats)["series"]
    (singly,) = aggregator.get("rollups", **asked, stats=f"{stats},p50")["series"]
    assert together == {key: column for key, column in singly.items() if key != "p50"}
    assert (len(together["t"]), sum(together["count"])) == (43, len(records))


def test_a_long_import_leaves_no_heads_for_questions_to_wade_through(aggregator):
    records = [
        {"date": MONDAY_S + night * DAY_S, "name": f"n{case:03}", "metrics": {"x": case}}
        for night in range(2)
        for case in range(21_000)
    ]
    benchd("import", "-", "--server", aggregator.url, stdin=to_lines(records[:21_000]))
    assert aggregator.get("status")["store"]["heads"] == 0
    aggregator.load(records[21_000:])
    assert aggregator.get("status")["store"]["heads"] == 0
