"""A wide fleet is judged in cohorts of hosts, which must not show in its findings."""

import time
from random import Random

import pytest

from tests.support.kept import DAY_MS, agree, from_scratch, nightly

NIGHTS, GPUS = 24, 8
START_MS = (int(time.time() * 1000) // DAY_MS - NIGHTS) * DAY_MS
HOSTS = [f"h{number:02}" for number in range(24)]
QUESTIONS = [
    ("incidents", {}),
    ("changes", {"where": "host=h03"}),
    ("changes", {"from": str(START_MS + 15 * DAY_MS)}),
    ("stragglers", {}),
]


def run(host, night, rolled_out=lambda host: 99):
    """A commit on night 12, a GPU that turns slow on night 16, and one that always was."""
    rng, upgraded = Random(f"{host}{night}"), night >= rolled_out(host)
    return [
        nightly(
            night,
            rng.gauss(100, 0.5)
            * (1.2 if name == "a" and night >= 12 else 1)
            * (1.1 if name == "b" and upgraded else 1)
            * (1.15 if (host, gpu) == ("h03", 1) and night >= 16 else 1)
            * (1.15 if (host, gpu) == ("h07", 2) else 1),
            START_MS + int(host[1:]) * 1000,
            name=name,
            host=host,
            device=f"{host}-{gpu}",
            hardware="H100",
            branch="main",
            run={"id": f"{host}-{night}", "environment": {"driver": f"5{7 + upgraded}0"}},
        )
        for gpu in range(GPUS)
        for name in "ab"
    ]


def runs(hosts, nights, **options):
    return [record for night in nights for host in hosts for record in run(host, night, **options)]


def confirmed(server):
    incidents = server.get("incidents", confirmed="true")["incidents"]
    return sorted((row["cause"], row["series"]) for row in incidents)


@pytest.mark.both_stores
def test_a_wide_fleet_has_one_incident_for_each_cause(aggregator):
    def rolled_out(host):
        return 7 if host < "h21" else 19

    failure = nightly(NIGHTS - 1, None, START_MS + 99_000, host="h05", branch="main", metrics=None)
    failure["outcome"] = {"status": "failed", "reason": "no memory"}
    aggregator.load(runs(HOSTS, range(NIGHTS), rolled_out=rolled_out) + [failure])
    assert confirmed(aggregator) == [("commit", 192), ("device", 2), ("environment", 192)]
    (straggler,) = aggregator.get("stragglers")["stragglers"]
    assert straggler["device"] == "h07-2" and 31 <= straggler["peers"] < 100
    assert aggregator.get("stragglers", where="host=h07")["stragglers"] == [straggler]
    alerts = aggregator.get("alerts")["alerts"]
    assert sorted((row["kind"], row.get("host")) for row in alerts if "host" in row) == [
        ("failing", "h05"),
        ("health", "h03"),
        ("health", "h07"),
    ]
    assert sum(row["kind"] == "incident" for row in alerts) == 3
    for parameters, count in ({"from_": START_MS + DAY_MS}, 384), ({"where": "name=a"}, 192):
        assert aggregator.get("changes", **parameters)["summary"]["series"] == count


@pytest.mark.both_stores
def test_kept_cohorts_equal_those_from_scratch_as_hosts_come_and_go(aggregator):
    for records in (
        runs(HOSTS[:9], range(8)),
        runs(HOSTS[2:20], range(8, 18)),
        runs(HOSTS[2:], range(18, NIGHTS - 1)),  # and the first two retire
        runs(["h03"], [NIGHTS - 1]),
        runs(["h00", "h22"], range(8, 18)),
    ):
        aggregator.load(records)
        agree(aggregator, QUESTIONS)
    assert aggregator.get("stragglers") == from_scratch(aggregator, "stragglers", {})
    assert ("commit", 20 * GPUS) in confirmed(aggregator)


def test_a_branch_picks_whole_cohorts_as_their_cases_would(aggregator):
    """A condition on another label makes the daemon look at each case."""
    other = [record | {"branch": "dev"} for record in runs(HOSTS[:10], range(6, 18))]
    aggregator.load(runs(HOSTS, range(NIGHTS)) + other)
    for where in ["branch=", "branch=main"], ["branch!=main", "suite=gemm"], ["suite=conv"]:
        for route in "changes", "incidents":
            picked = aggregator.get(route, where=where)
            assert picked == aggregator.get(route, where=[*where, "name!=none"])
            assert bool(picked[route]) == (where != ["suite=conv"])


def test_a_large_incident_has_its_worst_changes_first(aggregator):
    aggregator.load(runs(HOSTS, range(16)))
    (incident,) = aggregator.get("incidents", cause="commit")["incidents"]
    changes = aggregator.get("changes", incident=incident["id"])["changes"]
    assert [change["t"] for change in changes] == sorted((c["t"] for c in changes), reverse=True)
    changes.sort(key=lambda change: -change["change_pct"])
    assert len(changes) == 192 and incident["changes"] == changes[:5]
    assert incident["change_pct"] == changes[96]["change_pct"] and incident["hosts"] == HOSTS


def test_retired_hosts_do_not_part_the_living(aggregator):
    gone = [f"g{number:03}" for number in range(60)]
    aggregator.load(runs(gone, [0]) + runs(["h01", "h02"], range(NIGHTS)))
    assert confirmed(aggregator) == [("commit", 2 * GPUS)]


@pytest.mark.both_stores
def test_a_store_too_wide_for_one_selection_loses_no_host(aggregator):
    metrics = {f"time{number}_us": 1 for number in range(16)}
    hosts, cases = range(70), range(30)
    aggregator.load(
        [nightly(0, 1, host=f"h{h}", name=f"k{c}", metrics=metrics) for h in hosts for c in cases]
    )
    assert aggregator.get("changes")["summary"]["series"] == 70 * 30 * 16
