"""A series that leaves an incident for one of its own is no news. A second cause is."""

import random

import pytest

from tests.support.results import ago, result
from tests.support.watcher import watcher_fixture  # noqa: F401

HOSTS, NAMES = "abcde", ["k1", "k2", "k3"]


def series(host, name, ages, steps):
    """`steps` has factors by the number of nights ago."""
    records = []
    for age in ages:
        latency = 100 * random.Random(f"{host} {name} {age}").gauss(1, 0.003)
        for since, factor in steps.items():
            latency *= factor if age <= since else 1
        members = dict(date=ago(days=age), host=host, name=name, commit=f"c{age}")
        records.append(result(1, {"latency": round(latency, 2)}, **members))
    return records


def fleet(ages, steps, but=(), names=NAMES):
    pairs = [(host, name) for host in HOSTS for name in names if (host, name) not in but]
    return [record for pair in pairs for record in series(*pair, ages, steps)]


def confirmed(server):
    incidents = server.get("incidents", confirmed="true")["incidents"]
    return sorted((incident["cause"], incident["series"]) for incident in incidents)


def told(watcher):
    return [(a["cause"], a["series"]) for a in watcher.settled() if a["kind"] == "incident"]


@pytest.mark.both_stores
def test_a_series_that_splits_off_is_told_of_only_once_it_has_company(watcher):
    server = watcher.start()
    with_gap = [age for age in range(30, 0, -1) if age not in range(9, 14)]
    others = fleet(range(30, 0, -1), {8: 1.2}, but=[("e", "k1")])
    server.load(others + series("e", "k1", with_gap, {8: 1.2}))
    assert told(watcher) == [("commit", 15)]
    server.stop()
    server.start()

    # The nights that it had missed show that it was slow before the commit.
    server.load(series("e", "k1", range(13, 8, -1), {13: 1.2}))
    assert confirmed(server) == [("commit", 14), ("device", 1)]
    assert told(watcher) == [("commit", 15)] and len(watcher.listed("incident")) == 2

    more = fleet(range(30, 0, -1), {}, but=[("e", "k4"), ("e", "k5")], names=["k4", "k5"])
    slow = [series("e", name, range(30, 0, -1), {13: 1.2}) for name in ("k4", "k5")]
    server.load(more + slow[0] + slow[1])
    assert told(watcher) == [("commit", 15), ("device", 3)]


def test_a_second_cause_in_the_same_series_and_days_is_news(watcher):
    server = watcher.start()
    late = [age for age in range(40, 0, -1) if age not in range(7, 13)]
    on_e = [("e", name) for name in NAMES]
    others = fleet(range(40, 0, -1), {6: 1.3}, but=on_e)
    steps = {12: 1.1, 6: 1.3}
    server.load(others + [record for pair in on_e for record in series(*pair, late, steps)])
    assert told(watcher) == [("commit", 15)]
    server.load([record for pair in on_e for record in series(*pair, range(12, 6, -1), steps)])
    assert told(watcher) == [("commit", 15), ("device", 3)]


def test_a_series_that_splits_off_an_imported_incident_is_as_old(watcher):
    server = watcher.start()
    others = fleet(range(60, 0, -1), {30: 1.2}, but=[("e", "k1")])
    server.load(others + series("e", "k1", [*range(60, 31, -1), 3, 2, 1], {32: 1.2}))
    assert confirmed(server) == [("commit", 14), ("device", 1)]
    assert told(watcher) == []


def test_a_large_step_that_hides_a_faint_one_in_its_series_is_news(watcher):
    """It begins while the faint one is being confirmed, and becomes its series' only change."""

    def night(age):
        records = []
        for host in "abcdefgh":
            for name in (f"k{number}" for number in range(12)):
                latency = 100 * random.Random(f"{host}{name}{age}").gauss(1, 0.006)
                latency *= (1.02 if age <= 12 else 1) * (1.5 if age <= 9 and name == "k3" else 1)
                members = dict(date=ago(days=age), host=host, name=name, commit=f"c{age}")
                records.append(result(1, {"latency": round(latency, 2)}, **members))
        return records

    server = watcher.start()
    server.load([record for age in range(40, 9, -1) for record in night(age)])
    assert [alert["text"].split(":")[0] for alert in watcher.settled()] == ["Commit c12"]
    for age in (9, 8):
        server.load(night(age))
        alerts = watcher.settled()
    assert [alert["text"].split(":")[0] for alert in alerts] == ["Commit c12", "Commit c9"]
