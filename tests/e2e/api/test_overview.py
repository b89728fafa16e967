"""The overview against the alerts, and answers that must compare like with like."""

import pytest

from tests.support.results import ago, failure, heartbeat, nights, result, suite_status

pytestmark = pytest.mark.both_stores


def states(answer):
    return {(suite["host"], suite["suite"]): suite["state"] for suite in answer["suites"]}


def test_the_overview_follows_the_rules_of_alerts(aggregator):
    def run(kind, name):
        return {"id": name, "kind": kind}

    aggregator.load(
        [
            failure(1, date=ago(hours=6), host="night", run=run("scheduled", "n")),
            result(1, {"t": 1}, date=ago(hours=1), host="night", run=run("manual", "m")),
            failure(1, date=ago(hours=9), host="well", device="0", run=run("scheduled", "w1")),
            result(
                1,
                {"t": 1},
                date=ago(hours=2),
                host="well",
                branch="dev",
                run=run("scheduled", "w2"),
            ),
            result(1, {"t": 1}, date=ago(hours=3), host="ci", branch="main"),
            failure(1, date=ago(hours=1), host="ci", branch="pr-42"),
            result(1, {"t": 1}, date=ago(hours=30), host="runner", branch="pr-42"),
            result(1, {"t": 1}, date=ago(hours=30), host="gone", branch="main"),
            failure(1, date=ago(hours=70), host="weekly"),
        ]
    )
    passed = {"id": "w2", "date": ago(hours=2), "status": "ok"}
    heartbeat(aggregator, "well", suite_status(last_run=passed))
    heartbeat(
        aggregator,
        "night",
        suite_status(last_run={**passed, "date": ago(hours=6), "status": "failed"}),
    )
    heartbeat(aggregator, "typo", suite_status(state="invalid", reason="a bad key"))
    heartbeat(aggregator, "lost", suite_status(state="unmatched", last_run=passed))

    answer, alerts = aggregator.get("overview"), aggregator.get("alerts")["alerts"]
    assert answer["alerts"] == alerts and answer["total_alerts"] == len(alerts) == 4
    assert list(states(answer).items()) == [
        *(((host, "gemm"), "failed") for host in ["lost", "night", "typo", "weekly"]),
        (("gone", "gemm"), "lapsed"),
        *(((host, "gemm"), "passed") for host in ["ci", "well"]),
    ]
    none = dict(absent=0, skipped=0, tainted=0)  # only an overdue alert counts as absent
    assert answer["counts"] == dict(total=7, failed=4, lapsed=1, passed=2, **none)
    assert (answer["branches"], answer["other_branches"]) == (["dev", "main"], 1)
    assert aggregator.get("overview/branches") == dict(branches=["dev", "main"], other_branches=1)

    first = aggregator.get("overview", limit=2)
    assert (first["suites"], first["alerts"]) == (answer["suites"][:2], alerts[:2])
    assert (first["counts"], first["total_hosts"]) == (answer["counts"], 7)
    earlier = states(aggregator.get("overview", to=ago(hours=8)))
    assert (earlier["well", "gemm"], earlier["gone", "gemm"]) == ("failed", "passed")
    assert ("night", "gemm") not in earlier


def test_a_mute_of_an_incident_silences_nothing_else(aggregator):
    aggregator.load([*nights(40, {12: 1.3, 6: 1.3}), failure(1, date=ago(hours=1), name="f")])
    alerts = aggregator.get("alerts")["alerts"]
    assert [alert["kind"] for alert in alerts] == ["incident", "incident", "failing"]

    def mute(**params):
        return aggregator.request("mutes", b"", until="1d", **params).status

    assert mute(incident="none") == 404
    assert mute(incident=alerts[0]["id"], where="host=a") == 400
    assert mute(incident=alerts[0]["id"]) == 200
    assert [bool(a["muted"]) for a in aggregator.get("alerts")["alerts"]] == [True, False, False]


def test_a_trend_of_a_group_is_of_the_cases_on_both_days(aggregator):
    def trend(suite):
        (row,) = aggregator.get("trends", group_by="suite", where=f"suite={suite}")["rows"]
        return row["previous"], row["latest"], row["change_pct"], row["left_out"]

    for suite, host in ("gemm", "a"), ("runners", "b"):
        aggregator.load(
            [
                result(1, {"t": 1000}, suite=suite, name="big"),
                result(1, {"t": 10}, suite=suite),
                failure(2, suite=suite, name="big", host=host),
                result(2, {"t": 20}, suite=suite, host=host),
            ]
        )
        assert trend(suite) == (10, 20, 100, 1)
    aggregator.load([result(n, {"t": n}, suite="apart", name=f"k{n}") for n in (1, 2)])
    assert trend("apart") == (None, 2, None, 2)


def test_a_summary_is_of_the_cases_on_both_sides(aggregator):
    def summary(new):
        (row,) = aggregator.get("summary", base="c1", new=new)["rows"]
        figures = [(row[name]["text"], row[name]["verdict"]) for name in ("speedup", "pass_rate")]
        return row["paired"], *figures

    aggregator.load(
        [
            result(1, {"speedup": 2}, commit="c1", dtype="amp"),
            result(1, {"speedup": 1.1}, commit="c1", dtype="float32"),
            failure(1, commit="c1", dtype="float32", name="broken"),
            result(2, {"speedup": 2}, commit="c2", dtype="amp"),
            result(3, {"speedup": 2}, commit="c3", dtype="amp"),
            failure(3, commit="c3", dtype="amp", name="added"),
            result(4, {"speedup": 9}, commit="c4", dtype="int8"),
        ]
    )
    assert summary("c2") == (1, ("2.00x", "unchanged"), ("67%, 2/3 → 100%, 1/1", "unchanged"))
    assert summary("c3")[2] == ("67%, 2/3 → 50%, 1/2", "regressed")
    assert summary("c4") == (0, ("9.00x", None), ("67%, 2/3 → 100%, 1/1", None))


def test_a_result_names_the_run_that_failed_since(aggregator):
    def measured(number, **members):
        return result(number, {"bw": 1}, targets={"bw": 2}, **members)

    aggregator.load(
        [
            *(measured(1, host=host, name=name) for host in "abc" for name in "xy"),
            failure(2, host="a", name=None, run={"id": "whole"}),
            failure(2, host="b", name="x", run={"id": "one"}),
            failure(2, host="c", name=None, run={"id": "mended"}),
            *(measured(3, host="c", name=name) for name in "xy"),
        ]
    )
    answer = aggregator.get("sol")
    assert [row["failed_run"] for row in answer["rows"]] == ["whole", "whole", "one", *[None] * 3]
    assert (answer["outdated"], answer["failed_runs"]) == (3, ["one", "whole"])
    assert (answer["first_date"][:10], answer["last_date"][:10]) == ("2026-03-01", "2026-03-03")
    assert aggregator.get("sol", where="name=y")["failed_runs"] == ["whole"]
    assert aggregator.get("sol", to="2026-03-01")["outdated"] == 0
