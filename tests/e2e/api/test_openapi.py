"""docs/openapi.yaml against the routes that exist and their real responses."""

import json
import re

import jsonschema
import pytest

from tests.support.harness import ROOT, benchd, to_lines
from tests.support.openapi import SPEC, check, resolved, validate
from tests.support.results import failure, nights, read_csv, result, start_configured

pytestmark = pytest.mark.both_stores

PREFIX = "/api/v1/"
OPERATIONS = {(method, path) for path, methods in SPEC["paths"].items() for method in methods}
TABLES = "rollups facets trends metrics commits compare noise summary sol runs hosts".split()


def records():
    conditions = {"clock_mhz": {"min": 1500, "max": 1980}, "memory_clock_mhz": {"mean": 2619}}
    for number in range(1, 8):
        run = {"id": f"r{number}", "environment": {"driver": "580", "max_clock_mhz": "1980"}}
        shared = {"commit": f"c{number}", "branch": "main", "run": run}
        value = number if number < 7 else 70
        metrics = {"bandwidth": value, "speedup": value, "abs_latency": 1}
        yield result(number, metrics, size_bytes="8", conditions=conditions, **shared)
        yield result(number, metrics, name="hot", conditions={"tainted": True}, **shared)
        yield (
            failure(7, name="f", **shared) if number == 7 else result(number, {"t": 1}, **shared)
        )
    yield result(1, {"t": 1}, suite="plain", samples={"t": [1, 1, 1]})


def test_the_description_has_every_route_and_parameter(aggregator):
    sources = "".join(path.read_text() for path in (ROOT / "agent/api").rglob("*.c"))
    routes = re.findall(r'\.method = "(\w+)",\s+\.path = "(\w.*?)"', sources)
    in_api = {operation for operation in OPERATIONS if operation[1].startswith(PREFIX)}
    assert {(m.lower(), PREFIX + path.replace("*", "{id}")) for m, path in routes} == in_api
    for method, path in in_api:
        body = "{}" if method == "post" else None
        refusal = aggregator.request(
            path.replace("{id}", "x"), body, method=method.upper(), unknown=1
        )
        check(refusal, method, path)
        taken = set(refusal.json["error"].partition("this route takes ")[2].split(", ")) - {"none"}
        parameters = map(resolved, SPEC["paths"][path][method].get("parameters", []))
        assert {p["name"] for p in parameters if p["in"] == "query"} == taken, path
    for schema in SPEC["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize("loaded", [False, True])
@pytest.mark.costly
def test_responses_fit_the_description(start_daemon, tmp_path, receiver, loaded):
    sol = {"bandwidth": [{"value": 100, "scales_with": "core_clock"}], "none": [{"value": 1}]}
    alerts = {"max_age": "9999w", "webhooks": {"team": {"url": receiver.url, "digest": "08:00"}}}
    server = start_configured(start_daemon, tmp_path, sol=sol, alerts=alerts)
    seen = set()

    def ask(route, body=None, status=200, described=None, **params):
        response = server.request(route, body, **params)
        assert response.status == status, (route, response.body)
        path = described or route
        operation = (
            params.get("method", "get" if body is None else "post").lower(),
            path if path.startswith("/") else PREFIX + path,
        )
        check(response, *operation)
        seen.add(operation)
        return response

    ask("investigations", json.dumps({"host": "a", "suite": "gemm", "seconds": 1}))
    if loaded:
        ask("import", to_lines(records()) + "{broken\n")
        ask("batches", ask("export", format="msgpack").body)
        ask("hosts", json.dumps({"host": "idle"}))
        ask("hosts", json.dumps({"host": "retired"}))
        assert ask("drains", b"", host="idle").json == ask("drains").json
        ask("drains", method="DELETE", host="idle")
        ask("deletions", b"", host="retired")
        ask("/metrics")
        mute = ask("mutes", b"", where="host=a", until="1d", note="repair").json["mute"]
        assert ask("mutes").json["mutes"] == [ask("alerts").json["alerts"][0]["muted"]] == [mute]
        ask(f"mutes/{mute['id']}", described="mutes/{id}", method="DELETE")
        ask("webhooks/test", b"")
        offer = json.dumps({"host": "idle", "offers": [{"suite": "s", "max_budget_ms": 1}]})
        ask("hosts", offer)
        ask("requests", json.dumps({"kind": "run", "suite": "s", "where": "host=idle"}))
        claim = ask("claims", offer).json
        report = json.dumps({"host": "idle", "state": "running", "text": "building"})
        ask(f"claims/{claim['claim']}", report, described="claims/{id}")
        ask("requests")
        for method in "GET", "DELETE":
            ask(f"requests/{claim['id']}", described="requests/{id}", method=method)
        server.load(nights(30, {8: 1.3}, suite="stepped"))
        incident = ask("incidents", where="suite=stepped").json["incidents"][0]["id"]
        path = {"route": f"acknowledgements/{incident}", "described": "acknowledgements/{id}"}
        ask(**path, body=b"", note="known")
        assert ask("incidents", id=incident).json["incidents"][0]["acknowledged"]["note"] == "known"
        ask("alerts")
        ask(**path, method="DELETE")
        ask("exclusions", b"", run="r7", note="fan failed")
        ask("runs")
        ask("exclusions", method="DELETE", run="r7")
        ask("annotations", b"", note="new cooling", where="host=a")
        entry = ask("renames", b"", where="name=hot", set="name=warm").json["entry"]
        ask(f"curation/{entry['id']}", described="curation/{id}", method="DELETE")
        ask("curation", undone="include")
        ask("runs/r7", described="runs/{id}")
        ask("summary", base="c1", new="main", granularity="day")
        assert "difference" in ask("sol", runs="r1,r2").json["charts"][0]
        assert ask("facets", where="host=none", from_="-1d").json["blocked_by"]
        ask("rollups", metric="bandwidth", granularity="raw", stats="p50,stddev,attainment")
    for route in ["changes", "incidents", "stragglers", "health", "fabric", "overview"]:
        ask(route)
    for part in ["branches", "changes", "performance"]:
        ask(f"overview/{part}")
    for route in ["/", "/healthz", "status", "export", "records", "alerts", "webhooks", "digest"]:
        ask(route)
    ask("runs/none", status=404, described="runs/{id}")
    ask("compare", status=404, base="none")
    for route in TABLES:
        params = {"metric": "speedup"} if route == "rollups" else {}
        answer = ask(route, **params).json
        table = ask(route, format="csv", **params).body.decode()
        assert bool(read_csv(table)) == loaded, route
        if loaded:
            flags = [*server.reading_flags, "--config", tmp_path / "benchd.yaml"]
            flags += ["--metric", "speedup"] if params else []
            assert json.loads(benchd("query", route, "--json", *flags).stdout) == answer
            assert benchd("query", route, *flags).stdout
    assert not loaded or seen == OPERATIONS


def test_a_wrong_answer_would_not_fit():
    with pytest.raises(jsonschema.ValidationError):
        validate(
            {"metrics": [{"metric": 1}], "total": 1, "next": None},
            SPEC["components"]["schemas"]["Metrics"],
        )
