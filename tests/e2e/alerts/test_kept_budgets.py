"""Broken budgets are kept for each cohort, and follow the results."""

import pytest

from tests.support.results import ago, result, start_configured

HOSTS = [f"h{number:02}" for number in range(20)]


def run(host, hours, latency, kind="scheduled", branch="main"):
    fields = dict(date=ago(hours=hours), host=host, branch=branch, units={"latency": "ms"})
    fields["run"] = {"id": f"{host}-{hours}", "kind": kind}
    return [result(1, {"latency": latency}, device=f"{host}-{gpu}", **fields) for gpu in range(8)]


@pytest.mark.both_stores
def test_a_wide_fleets_budgets_follow_the_runs_that_count(start_daemon, tmp_path):
    server = start_configured(
        start_daemon, tmp_path, rules=[{"metric": "latency", "budget": "250 ms"}]
    )

    def broken_runs(*runs):
        server.load([record for records in runs for record in records])
        alerts = server.get("alerts", kind="budget")["alerts"]
        assert len(alerts) % 8 == 0
        return sorted({alert["run"] for alert in alerts})

    assert broken_runs(*(run(host, 9, 300 if host == "h03" else 200) for host in HOSTS)) == [
        "h03-9"
    ]
    assert broken_runs(run("h03", 8, 200, "manual"), run("h17", 8, 300)) == ["h03-9", "h17-8"]
    assert broken_runs(run("h03", 7, 200, "imported")) == ["h17-8"]
    # An import counts only on a branch that raises alerts.
    assert broken_runs(
        run("h05", 6, 300, branch="dev"),
        run("h05", 5, 200, "imported", "dev"),
        run("h06", 5, 300, "imported", "dev"),
    ) == ["h05-6", "h17-8"]
