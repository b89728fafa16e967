"""What a daemon keeps for the overview, the hosts and the facets follows the results."""

import time

import pytest

from tests.support.harness import wait_for
from tests.support.results import ago, failure, result

pytestmark = pytest.mark.both_stores

KEYS = "branch,hardware,mode,quantization"


def run(host, hours, name, kind="scheduled", make=None, driver="570", **labels):
    fields = dict(date=ago(hours=hours), host=host, **labels)
    fields["run"] = {"id": name, "kind": kind, "environment": {"driver": driver}}
    record = make(1, **fields) if make else result(1, {"t": 1}, **fields)
    return {key: value for key, value in record.items() if value is not None}


def answers(server):
    """A condition that every record meets, or an end, makes the daemon read the results."""
    kept = [server.get("hosts"), server.get("facets", keys=KEYS), server.get("overview")]
    branches = server.get("overview/branches")
    assert branches == {key: kept[2][key] for key in ("branches", "other_branches")}
    assert kept == [
        server.get("hosts", where="suite!=none"),
        server.get("facets", keys=KEYS, within="suite!=none"),
        server.get("overview", to="2999-01-01"),
    ]
    return kept


def states(overview):
    return {suite["host"]: (suite["state"], suite["run"]) for suite in overview["suites"]}


def test_they_follow_runs_probes_curation_and_deletions(aggregator):
    seen = [answers(aggregator)]
    for records in (
        [run(f"h{n}", 9, f"a{n}", hardware="H100", mode="eager") for n in range(10)],
        [run("h1", 5, "b", make=failure, hardware="H100"), run("h2", 90, "late", branch="dev")],
        [run("h3", 1, "probe", "probe", driver="580", branch="pr-1"), run("ci", 1, "p", "probe")],
        [run(None, 2, "nowhere", "imported", quantization="fp8"), run("h1", 3, "c")],
    ):
        aggregator.load(records)
        seen.append(answers(aggregator))
    hosts, facets, overview = seen[-1]
    by_name = {host["host"]: host for host in hosts["hosts"]}
    assert [by_name[name]["records"] for name in ("ci", "h0", "h1")] == [1, 1, 3]
    assert by_name["h3"]["environment"] == {"driver": "580"}
    assert facets["records"] == 14
    assert (overview["branches"], overview["other_branches"]) == (["dev"], 0)
    assert states(seen[2][2])["h1"] == ("failed", "b") and states(overview)["h1"] == ("passed", "c")

    for route, parameters in (
        ("exclusions", {"run": "c"}),
        ("renames", {"where": "host=h4", "set": "host=h40"}),
        ("deletions", {"host": "h5"}),
    ):
        assert aggregator.request(route, b"", **parameters).status in (200, 201)
        seen.append(answers(aggregator))
    aggregator.load([run("h4", 1, "d")])
    seen.append(answers(aggregator))
    assert states(seen[-1][2])["h40"] == ("passed", "d")
    assert all(one != other for one, other in zip(seen, seen[1:]))


def test_hosts_count_telemetry_as_it_comes_and_goes(aggregator):
    def readings(host, *ages):
        fields = dict(host=host, suite="telemetry", name=None)
        return [result(1, {"power_w": 70}, date=ago(hours=age), **fields) for age in ages]

    def counted():
        return {host["host"]: host["records"] for host in answers(aggregator)[0]["hosts"]}

    early = readings("a", 3, 2)
    aggregator.load(early + readings("b", 2))
    assert counted() == {"a": 2, "b": 1}
    aggregator.load(early + readings("a", 1, 5) + readings("c", 1) + [run("b", 1, "r")])
    assert counted() == {"a": 4, "b": 2, "c": 1}
    assert aggregator.request("deletions", b"", host="a").status == 200
    aggregator.load(readings("c", 6, 7, 8, 9))
    assert counted() == {"b": 2, "c": 5}
    assert aggregator.request("renames", b"", where="host=c", set="host=b").status in (200, 201)
    assert counted() == {"b": 7}
    aggregator.load(readings("c", 10))
    assert counted() == {"b": 8}


def test_a_run_leaves_the_overview_as_time_passes(aggregator):
    """One that is expected again is absent for a day, and then it is forgotten."""
    aggregator.load([run("new", 1, "new", "imported")])
    for attempt in range(1, 6):
        date = int(time.time() * 1000) - 48 * 3_600_000 + 1000 * attempt**2
        aggregator.load([result(1, {"t": 1}, date=date, host="old")])
        if "old" in states(aggregator.get("overview")):
            break
    else:
        pytest.fail("the run was never seen")
    wait_for(lambda: list(states(aggregator.get("overview"))) == ["new"], "the old run to leave")
