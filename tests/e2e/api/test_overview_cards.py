"""The overview's graph and largest changes, which a daemon keeps in pieces, against `summary` and
`compare`, which read everything."""

import math
import time
from random import Random

import pytest

from tests.support.kept import DAY_MS, nightly
from tests.support.openapi import check

NIGHTS, GPUS = 36, 8
START_MS = (int(time.time() * 1000) // DAY_MS - NIGHTS) * DAY_MS
HOSTS = [f"h{number:02}" for number in range(20)]
WATCHED = ["branch=", "branch=main"]
ROW_KEYS = "labels metric unit direction base new change_pct verdict new_run".split()


def run(host, night, names="a", factor=lambda name, host: 1, kind="scheduled", **labels):
    """Some results fail, are tainted, lack a metric or are missing, until the last nights."""
    rng, records = Random(f"{host}{night}"), []
    for gpu, name in ((gpu, name) for gpu in range(GPUS) for name in names):
        latency = rng.gauss(100, 0.3) * factor(name, host)
        fields = dict(name=name, host=host, device=f"{host}-{gpu}", hardware="H100", branch="main")
        fields["run"] = {"id": f"{host}-{night}-{kind}", "kind": kind}
        fields["metrics"] = {"latency_us": latency, "speedup": 200 / latency}
        luck = rng.randrange(12) if night < NIGHTS - 4 else None
        if luck == 0:
            fields |= {"metrics": None, "outcome": {"status": "failed", "reason": "no memory"}}
        elif luck == 1:
            fields["conditions"] = {"tainted": True}
        elif luck == 2:
            del fields["metrics"]["speedup"]
        if luck != 3:
            records.append(nightly(night, None, START_MS + int(host[1:]), **fields | labels))
    return records


def assert_same_graph(server, last_night, where=(), **end):
    kept = server.get("overview/performance", **end)
    first_ms = START_MS + (last_night - 29) * DAY_MS
    whole = server.get(
        "summary", group_by="suite", granularity="day", from_=first_ms, where=where, **end
    )
    assert kept["granularity"] == "day" and len(kept["series"]) == len(whole["series"])
    for one, other in zip(kept["series"], whole["series"]):
        gains = [series.pop("geomean_change_pct") for series in (one, other)]
        assert gains[0] == pytest.approx(gains[1], abs=1e-12) and gains[0][0] is None
        assert one == other
    return kept


def graph_follows_results_as_its_days_move_on(aggregator, hosts):
    assert aggregator.get("overview/performance")["series"] == []
    nights = [0, 1, 2, 3, 4, 5, 6, 20, 30]
    aggregator.load([record for night in nights for host in hosts for record in run(host, night)])
    seen = [assert_same_graph(aggregator, 30)]
    for night, records in (
        (31, run("h00", 31)),
        (33, run("h00", 33, suite="conv", branch=None)),
        (33, run("h01", 10)),
        (33, run("h01", 33, kind="imported", branch="pr-1") + run("h01", 33, kind="probe")),
    ):
        aggregator.load(records)
        seen.append(assert_same_graph(aggregator, night, WATCHED))
    assert seen[-1] == seen[-2] != seen[-3]
    assert seen[-1]["series"][1]["t"][0] == START_MS + 4 * DAY_MS
    assert_same_graph(aggregator, 20, WATCHED, to=START_MS + 20 * DAY_MS + 5)
    assert aggregator.request("exclusions", b"", run="h00-20-scheduled").status in (200, 201)
    assert assert_same_graph(aggregator, 33, WATCHED) != seen[-1]


def test_the_first_days_of_a_small_fleet_have_shorter_buckets(aggregator):
    aggregator.load(run("h00", NIGHTS - 1))
    expected = aggregator.get("summary", group_by="suite", granularity="auto")
    answer = aggregator.get("overview/performance")
    assert answer == {key: expected[key] for key in answer} and answer["granularity"] != "day"


def assert_same_changes(server, **end):
    whole = server.get("compare", verdict="regressed,improved,changed", where=WATCHED, **end)
    firsts = {}
    for row in sorted(whole["rows"], key=lambda row: -abs(math.log1p(row["change_pct"] / 100))):
        key = (row["labels"]["suite"], row["labels"]["name"], row["verdict"])
        firsts.setdefault(key, {key: row[key] for key in ROW_KEYS})
    worse = [row for row in firsts.values() if row["verdict"] == "regressed"]
    response = server.request("overview/changes", **end)
    check(response, "get", "/api/v1/overview/changes")
    assert response.json == {
        "base_commits": whole["base"]["commits"],
        "new_commits": whole["new"]["commits"],
        "unmatched_hardware": [],
        "compared": whole["summary"]["compared"],
        "too_noisy": whole["summary"]["too_noisy"],
        "rows": worse[:5] + [row for row in firsts.values() if row not in worse][:5],
    }
    return [(row["labels"]["name"], row["labels"]["host"]) for row in response.json["rows"]]


def largest_changes_are_those_of_the_latest_commit(aggregator, hosts):
    def factor(name, host):
        """Each benchmark moves on every host, and most on one."""
        number = "abcdefgh".index(name)
        slowdown = 1.2 + number / 10 + (0.05 if host == hosts[-number % len(hosts)] else 0)
        return 1 / slowdown if name == "h" else slowdown

    def night(number, hosts, **options):
        records = [record for host in hosts for record in run(host, number, "abcdefgh", **options)]
        return [one | {"metrics": {"latency_us": one["metrics"]["latency_us"]}} for one in records]

    assert aggregator.get("overview/changes")["rows"] == []
    last = NIGHTS - 2
    aggregator.load(night(last - 1, hosts) + night(last, hosts[1:], factor=factor))
    before = assert_same_changes(aggregator)
    aggregator.load(night(last, hosts[:1], factor=factor))
    aggregator.load(night(last + 1, hosts[:1], kind="imported", branch="pr-1"))
    largest = [(name, hosts[-"abcdefgh".index(name) % len(hosts)]) for name in "gfedch"]
    assert assert_same_changes(aggregator) == largest and len(before) == len(largest)
    aggregator.load(night(last + 1, hosts[1:2], factor=lambda name, host: 9))
    assert {host for _, host in assert_same_changes(aggregator)} == {hosts[1]}
    assert assert_same_changes(aggregator, to=START_MS + (last + 1) * DAY_MS) == largest


STORIES = [
    graph_follows_results_as_its_days_move_on,
    largest_changes_are_those_of_the_latest_commit,
]


@pytest.mark.parametrize("story", STORIES)
def test_in_a_small_fleet(aggregator, story):
    story(aggregator, HOSTS[:2])


@pytest.mark.both_stores
@pytest.mark.parametrize("story", STORIES)
def test_in_a_fleet_of_several_cohorts(aggregator, story):
    story(aggregator, HOSTS)


def test_a_cohort_that_runs_an_old_commit_late_does_not_hide_the_latest(aggregator):
    last = NIGHTS - 2
    slow = dict(factor=lambda name, host: 2)
    for host in HOSTS:
        aggregator.load(run(host, last - 1) + run(host, last, **slow))
    late = dict(hardware="A100", commit=f"c{last - 1}")
    aggregator.load(
        [one for number in range(20, 40) for one in run(f"h{number}", last + 1, **late)]
    )
    assert len(assert_same_changes(aggregator)) == 1
    assert aggregator.get("overview/changes")["new_commits"] == [f"c{last}"]
