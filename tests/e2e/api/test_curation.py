"""Exclusions, renames and annotations: every answer honours them, and no record changes."""

import json
import random

import pytest

from tests.support.access import bearer, create
from tests.support.harness import benchd, to_lines, wait_for
from tests.support.kept import agree, nightly
from tests.support.proofs import proof_of
from tests.support.results import (
    ago,
    failure,
    heartbeat,
    nights,
    result,
    start_configured,
    suite_status,
)

pytestmark = pytest.mark.both_stores

DATES = {age: ago(days=age) for age in range(1, 25)}
QUESTIONS = [
    ("rollups", dict(metric="latency", granularity="raw")),
    ("rollups", dict(metric="latency", granularity="week", stats="mean,p50,count,last")),
    ("rollups", dict(metric="latency", granularity="day", group_by="name,shape.m")),
    ("rollups", dict(metric="latency", granularity="month", where="name=matmul")),
    ("rollups", dict(metric="latency", granularity="month", where="name=gemm")),
    ("rollups", dict(metric="latency", granularity="month", where="name!=matmul")),
    ("rollups", dict(metric="latency", granularity="month", where=["name!=gemm", "host=a"])),
    ("compare", {}),
    ("compare", dict(base="c15", new="c3")),
    ("summary", dict(base="c15", granularity="day")),
    ("trends", dict(metric="latency")),
    ("runs", dict(excluded="exclude")),
    ("facets", dict(probes="include")),
    *((route, {}) for route in "sol noise metrics commits changes incidents stragglers".split()),
    *((route, {}) for route in "alerts overview health".split()),
]


def history(curated):
    """A case that is renamed after 12 nights, a host that is too, and two bad runs on it."""
    noise = random.Random(1)
    for age in range(24, 0, -1):
        for host in "a", "b":
            is_bad = host == "a" and age in (1, 15)
            shared = dict(date=DATES[age], commit=f"c{age}", units={"latency": "us"})
            shared["host"] = "old" if host == "a" and age > 18 and not curated else host
            shared["run"] = {"id": f"{host}{age}"}
            shared["targets"] = {"latency": [{"value": 50}]}
            for name in ["matmul", *(f"k{number}" for number in range(17))]:
                latency = noise.gauss(100, 0.3) * (1.3 if name == "matmul" and age <= 12 else 1)
                labels = dict(name=name, shape="64:64:64" if name == "matmul" else None)
                if name == "matmul" and age > 12 and not curated:
                    labels["name"] = "product"
                if not is_bad:
                    yield result(1, {"latency": round(latency, 2)}, **labels, **shared)
                elif not curated and name == "k1":
                    yield failure(1, **labels, **{**shared, "units": None, "targets": None})
                elif not curated:
                    yield result(1, {"latency": 900}, **labels, **shared)


def answers(server):
    prometheus = (
        server.request("/metrics", include="results,alerts,incidents").body.decode().splitlines()
    )
    latest = sorted(line for line in prometheus if "name=" in line)
    assert latest
    return [server.get(route, **params) for route, params in QUESTIONS] + [latest]


def post(server, route, status=200, **params):
    response = server.request(route, b"", **params)
    assert response.status == status, response.body
    return response.json


def second(start_daemon, tmp_path, *flags):
    return start_daemon("aggregator", "--data", tmp_path / "b", "--listen", "127.0.0.1:0", *flags)


def test_answers_are_those_of_a_store_that_was_always_right(aggregator, start_daemon, tmp_path):
    right = second(start_daemon, tmp_path)
    right.load(history(curated=True))
    aggregator.load(history(curated=False))
    before, stored = answers(aggregator), aggregator.export()

    entries = [post(aggregator, "exclusions", run=run)["entry"] for run in ("a1", "a15")]
    for old, new in ("name=product", "name=gemm"), ("name=gemm", "name=matmul"):
        entries.append(post(aggregator, "renames", where=old, set=new)["entry"])
    entries.append(post(aggregator, "renames", where="host=old", set="host=a")["entry"])
    expected = answers(right)
    for question, got, wanted in zip([*QUESTIONS, "/metrics"], answers(aggregator), expected):
        assert got == wanted, question
    assert before != expected and right.get("incidents")["incidents"]
    assert aggregator.export()[: len(stored)] == stored
    assert len(aggregator.get("records", where="run=a1")["records"]) == 18
    assert len(aggregator.get("runs/a1")["records"]) == 18
    runs = aggregator.get("runs")["runs"]
    assert [run["id"] for run in runs if run["excluded"]] == ["a1", "a15"] and len(runs) == 48

    for entry in entries:
        assert aggregator.request(f"curation/{entry['id']}", method="DELETE").status == 200
    assert answers(aggregator) == before
    benchd("verify", *aggregator.store_flags)


def test_a_run_without_an_id_is_excluded_alone_and_keeps_its_id(aggregator):
    aggregator.load(
        result(day, {"t": day + step}, host=host, name=name)
        for host, step in (("a", 0), ("b", 10))
        for name in "kl"
        for day in (1, 2)
    )
    run = aggregator.get("runs", where="host=a")["runs"][0]["id"]
    post(aggregator, "renames", where="host=a", set="host=b")
    assert post(aggregator, "exclusions", run=run)["records"] == 2
    for granularity in "raw", "year":
        answer = aggregator.get("rollups", metric="t", granularity=granularity, stats="sum")
        assert [sum(series["sum"]) for series in answer["series"]] == [1 + 11 + 12] * 2
    ids = {record["run"]["id"] for record in aggregator.get("records")["records"]}
    assert run in ids and ids == {run["id"] for run in aggregator.get("runs")["runs"]}


def test_a_comparison_says_that_its_side_is_excluded(aggregator):
    aggregator.load(
        result(day, {"t": day}, commit=f"c{day}", branch=branch, run={"id": f"r{day}"})
        for day, branch in [(1, "main"), (2, "main"), (3, "topic")]
    )
    post(aggregator, "exclusions", run="r3")

    def refusal(route, **sides):
        response = aggregator.request(route, **sides)
        assert response.status == 404, response.body
        return response.json["error"]

    for side in "r3", "run:r3", "c3", "topic", "branch=topic":
        reason = f'"{side}" has only results of excluded runs'
        assert refusal("compare", base="c1", new=side).startswith(f"new: {reason}")
        assert refusal("summary", base=side).startswith(f"base: {reason}")
    assert "under these filters" in refusal("compare", new="c4")
    assert "under these filters" in refusal("compare", new="r3", where="host=z")


def test_a_question_about_an_excluded_run_names_the_cause(aggregator):
    def query(*flags):
        return benchd("query", *flags, "--server", aggregator.url)

    aggregator.load(
        result(day, {"t": day}, targets={"t": 1}, run={"id": f"r{day}"}) for day in (1, 2)
    )
    post(aggregator, "exclusions", run="r2", note="fan failed")
    cause = 'run r2 is excluded: fan failed; "benchd include r2" brings it back'
    for flags in ["sol", "--runs", "r2"], ["--metric", "t", "--where", "run=r2"]:
        said = query(*flags).stderr
        assert cause in said and "nothing matches" not in said
    both = query("sol", "--runs", "r1,r2")
    assert "r1" in both.stdout and cause in both.stderr and "r1" not in both.stderr
    assert "blocked by run" in query("sol", "--runs", "r3").stderr


def test_kept_findings_follow_entries_between_nights(aggregator):
    def add_nights(first, last, latency_us, name):
        aggregator.load(
            nightly(night, latency_us + night % 3 / 10, name=name, run={"id": f"n{night}"})
            for night in range(first, last)
        )

    def changed_on():
        return [change["commit_after"] for change in agree(aggregator)]

    add_nights(0, 15, 100, "old")
    assert changed_on() == []
    rename = post(aggregator, "renames", where="name=old", set="name=new")["entry"]
    add_nights(15, 22, 130, "new")
    assert changed_on() == ["c15"]
    post(aggregator, "exclusions", run="n15")
    add_nights(22, 23, 130, "old")
    assert changed_on() == ["c16"]
    assert aggregator.request("exclusions", method="DELETE", run="n15").status == 200
    assert changed_on() == ["c15"]
    assert aggregator.request(f"curation/{rename['id']}", method="DELETE").status == 200
    assert changed_on() == []


def test_a_proof_follows_its_case(aggregator):
    records = nights(20, {2: 1.1}, hosts="a")
    aggregator.load([*records, proof_of(records, "a", "c2")])
    post(aggregator, "renames", where=["name=k", "host=a"], set=["name=matmul", "host=z"])
    (incident,) = aggregator.get("incidents", where="name=matmul")["incidents"]
    assert (incident["proof"]["result"], incident["proof"]["host"]) == ("commit", "z")


def test_the_commands_say_who_and_when_and_can_be_undone(aggregator):
    aggregator.load(result(day, {"t": day}, run={"id": f"r{day}"}) for day in (1, 2))

    def run(*args, **options):
        return benchd(*args, *aggregator.reading_flags, **options)

    def listed(*flags):
        return json.loads(run("curation", "--json", *flags).stdout)["entries"]

    assert "Nothing is" in run("curation").stdout
    for _ in range(2):
        assert "run r2, with 1 record." in run("exclude", "r2", "--note", "fan\x1b failed").stdout
        run("rename", "--where", "name=k", "--where", "dtype=", "--set", "dtype=fp16")
        run("annotate", "--date", "2026-03-02", "--note", "new cooling", "--where", "host=a")
    exclusion, rename, annotation = listed()
    assert exclusion["by"] and exclusion["made"] and exclusion["note"] == "fan\x1b failed"
    assert (rename["where"], rename["set"]) == ({"dtype": "", "name": "k"}, {"dtype": "fp16"})
    table = run("curation").stdout
    assert "\x1b" not in table and "2026-03-02T00:00:00Z for host=a" in table
    for params, count in [({"where": "host=b"}, 0), ({"from_": "2026-03-03"}, 0), ({}, 1)]:
        assert len(aggregator.get("curation", action="annotate", **params)["entries"]) == count

    run("include", "r2", "--note", "it was the code")
    run("curation", "--undo", rename["id"])
    assert listed() == [annotation]
    assert listed("--undone", "include")[0]["undone"]["note"] == "it was the code"
    for message, *args in [
        ('no run "r9"', "exclude", "r9"),
        ('no run "r2" is excluded', "include", "r2"),
        ("no case has these labels", "rename", "--where", "name=x", "--set", "name=y"),
        ("name the old label", "rename", "--set", "name=y"),
        ("expected key=value", "rename", "--where", "name!=k", "--set", "name=y"),
        ('"commit" cannot be a label', "rename", "--where", "name=k", "--set", "commit=y"),
        ("telemetry", "rename", "--where", "name=k", "--set", "suite=telemetry"),
        ("say what happened", "annotate"),
        ("expected an id", "curation", "--undo", "../status"),
    ]:
        assert message in run(*args, status=2).stderr
    assert len(listed("--undone", "include")) == 3


def test_entries_reach_upstreams_mirrors_and_imports(aggregator, start_daemon, tmp_path):
    lower = second(start_daemon, tmp_path, "--upstream", aggregator.url)
    lower.load(result(day, {"t": day}, run={"id": f"r{day}"}) for day in (1, 2))
    post(lower, "exclusions", run="r2", by="ada")
    post(lower, "renames", where="name=k", set="name=matmul")
    entries = lower.get("curation")
    wait_for(lambda: aggregator.get("curation") == entries, "the entries")

    benchd("pull", "--server", aggregator.url, "--data", tmp_path / "m", "--where", "suite=gemm")
    benchd("import", "-", "--data", tmp_path / "i", stdin=to_lines(aggregator.export()).encode())
    for data in tmp_path / "m", tmp_path / "i":
        assert json.loads(benchd("curation", "--json", "--data", data).stdout) == entries
        answer = benchd("query", "rollups", "--metric", "t", "--json", "--data", data)
        (series,) = json.loads(answer.stdout)["series"]
        assert (series["labels"]["name"], series["mean"]) == ("matmul", [1])


@pytest.mark.lmdb_only
def test_webhooks_hear_of_what_an_exclusion_uncovers(start_daemon, tmp_path, receiver):
    alerts = {"interval": "100ms", "webhooks": {"team": {"url": f"{receiver.url}/team"}}}
    server = start_configured(start_daemon, tmp_path, alerts=alerts)
    passed = result(1, {"t": 1}, date=ago(hours=1), run={"id": "wrong"})
    server.load([failure(1, date=ago(days=1)), passed, failure(1, date=ago(days=1), host="b")])
    assert "gemm on a" not in receiver.await_messages("team")[0]["text"]
    post(server, "exclusions", run="wrong")
    assert "gemm on a failed" in receiver.await_messages("team", 2)[1]["text"]


def test_an_agents_word_on_an_excluded_run_raises_no_alert(aggregator):
    aggregator.load([failure(1, date=ago(hours=1), run={"id": "bad", "kind": "scheduled"})])
    last_run = {"id": "bad", "status": "failed", "date": ago(hours=1)}
    heartbeat(aggregator, "a", suite_status(last_run=last_run), replication={"set_aside": 1})
    assert [alert["kind"] for alert in aggregator.get("alerts")["alerts"]] == ["failing"]
    post(aggregator, "exclusions", run="bad")
    assert aggregator.get("alerts")["alerts"] == []


@pytest.mark.lmdb_only
def test_only_a_write_token_of_no_host_may_curate(start_daemon, tmp_path):
    data = tmp_path / "b"
    person = create(data, "ada", "--scope", "read,write")
    reader = create(data, "reader", "--scope", "read")
    agent = create(data, "agent", "--scope", "write", "--host", "a")
    server = second(start_daemon, tmp_path)
    server.headers = bearer(person)
    server.load([result(1, {"t": 1}, run={"id": "r1"})])
    for token in reader, agent:
        post(server, "exclusions", 403, headers=bearer(token), run="r1")
    assert post(server, "exclusions", run="r1", by="another")["entry"]["by"] == "ada"
    as_host = {**server.export()[-1], "host": "a", "run": {"id": "own"}}
    refusal = server.request("import", to_lines([as_host]), headers=bearer(agent))
    assert b"may not exclude" in refusal.body and len(server.export()) == 2
