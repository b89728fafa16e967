"""What proofs do to incidents, alerts and claims, whoever made them."""

import json

import pytest
import yaml

from tests.support.access import bearer, create
from tests.support.harness import benchd, to_lines, wait_for
from tests.support.openapi import check
from tests.support.proofs import proof_of
from tests.support.results import ago, nights
from tests.support.watcher import watcher_fixture  # noqa: F401


def incidents(server, **params):
    response = server.request("incidents", **params)
    check(response, "get", "/api/v1/incidents")
    return response.json["incidents"]


@pytest.mark.both_stores
def test_a_proof_makes_an_incident_of_one_point_and_reaches_a_mirror(aggregator, tmp_path):
    records = nights(6, {1: 1.1}, hosts="a")
    aggregator.load(records)
    facets = aggregator.get("facets")
    assert incidents(aggregator) == []
    aggregator.load([proof_of(records, "a", "c1")])
    [incident] = incidents(aggregator)
    assert (incident["cause"], incident["confirmed"], incident["series"]) == ("commit", True, 1)
    assert incident["title"] == "Commit bad1: k latency +10.0% (+9.0% to +11.0%) in gemm"
    assert incident["proof"]["interval_pct"] == [9, 11] and incident["proof"]["host"] == "a"
    assert incidents(aggregator, where="host=b") == incidents(aggregator, metric="other") == []
    assert aggregator.get("facets") == facets

    benchd("pull", "--server", aggregator.url, "--data", tmp_path / "mirror")
    shown = benchd("changes", "incidents", "--data", tmp_path / "mirror", status=1).stdout
    assert 'bad1 "Use <b>less</b> cache" by test' in shown and incident["id"] in shown
    benchd("import", "-", "--data", tmp_path / "copy", stdin=to_lines(aggregator.export()))
    assert benchd("changes", "incidents", "--data", tmp_path / "copy", status=1).stdout == shown
    benchd("delete", "--server", aggregator.url, "--run", "p1")
    assert incidents(aggregator) == []


def test_a_proof_takes_over_the_inferred_incident_with_its_peers_and_ids(aggregator):
    records = nights(30, {8: 1.1})
    aggregator.load(records)
    [inferred] = incidents(aggregator)
    assert inferred["proof"] is None
    aggregator.request(f"acknowledgements/{inferred['id']}", "")
    aggregator.load([proof_of(records, "a", "c8")])
    [proved] = incidents(aggregator)
    assert proved["hosts"] == ["a", "b", "c"] and proved["series"] == 3 and proved["acknowledged"]
    assert incidents(aggregator, id=inferred["id"])[0]["id"] == proved["id"]
    [of_peer] = incidents(aggregator, where="host=b")
    assert (of_peer["id"], of_peer["proof"]["commit"]) == (proved["id"], "bad1")


def test_a_hosts_proof_speaks_only_for_its_own_results(aggregator):
    records = nights(30, {8: 1.1})
    aggregator.load(records)
    [inferred] = incidents(aggregator)
    for number, result in enumerate(["device", "commit"]):
        foreign = proof_of(records, "b", "c8", result, id_=f"x{number}")
        aggregator.load([{**foreign, "host": "z"}])
    assert incidents(aggregator) == [inferred]

    aggregator.load([proof_of(records, "a", "c8", "device")])
    found = {incident["cause"]: incident for incident in incidents(aggregator)}
    assert (found["device"]["hosts"], found["commit"]["hosts"]) == (["a"], ["b", "c"])
    assert found["commit"]["id"] == inferred["id"] and "2 series" in found["commit"]["title"]

    undoing = proof_of(records, "b", "c2", "undone", id_="u", settles=["p1"])
    aggregator.load([undoing])
    assert {incident["status"] for incident in incidents(aggregator)} == {"open"}


@pytest.mark.both_stores
def test_results_that_were_cleared_as_noise_are_no_part_of_their_series(aggregator):
    records = nights(30, {5: 1.3}, hosts="a")
    aggregator.load(records)
    assert incidents(aggregator)
    aggregator.load([proof_of(records, "a", f"c{n}", "noise", id_=f"n{n}") for n in range(1, 6)])
    assert aggregator.get("changes")["changes"] == []


def test_the_gate_does_not_take_a_cleared_spike_for_its_base(aggregator):
    records = [{**record, "branch": "main"} for record in nights(8, {1: 1.3}, hosts="a")]
    change = {"branch": "pr", "commit": "new", "date": ago(), "metrics": {"latency": 115}}
    aggregator.load([*records, {**records[-1], **change}])

    def verdicts():
        answer = aggregator.get("compare", base="branch=main", new="new")
        return [row["verdict"] for row in answer["rows"]]

    assert verdicts() != ["regressed"]
    aggregator.load([proof_of(records, "a", "c1", "noise")])
    assert verdicts() == ["regressed"]


def test_a_slow_device_is_one_incident_though_its_series_are_proved_apart(aggregator):
    first, second = nights(9, {7: 1.1}, hosts="a"), nights(9, {6: 1.1}, "conv", hosts="a")
    proofs = [proof_of(first, "a", "c7", "device"), proof_of(second, "a", "c6", "device", id_="p2")]
    aggregator.load([*first[:5], *second[:5], *proofs])
    assert [(i["cause"], i["series"]) for i in incidents(aggregator)] == [("device", 2)]


def test_hosts_on_which_a_result_only_repeats_share_one_incident(aggregator):
    records = nights(6, {1: 1.1})
    proofs = [proof_of(records, host, "c1", "undecided", id_=host) for host in "abc"]
    aggregator.load([*records, *proofs])
    assert [(i["cause"], i["hosts"]) for i in incidents(aggregator)] == [("unknown", list("abc"))]


def test_a_result_that_only_repeats_leaves_an_inferred_cause_standing(aggregator):
    records = nights(30, {8: 1.1})
    aggregator.load(records)
    [inferred] = incidents(aggregator)
    aggregator.load([proof_of(records, host, "c8", "undecided", id_=host) for host in "ab"])
    assert inferred["cause"] == "commit" and incidents(aggregator) == [inferred]


def test_history_closes_a_proved_incident_that_no_agent_does(aggregator):
    records = nights(10, {5: 1.1, 3: 1 / 1.1}, hosts="a")
    aggregator.load([*records[:-1], proof_of(records, "a", "c5")])
    assert incidents(aggregator)[0]["status"] == "open"
    aggregator.load(records[-1:])
    assert [i["undone_date"][:10] for i in incidents(aggregator)] == [records[-3]["date"][:10]]


def test_every_webhook_hears_of_the_range_then_the_commit_then_its_revert(watcher, receiver):
    watcher.configure(**{name: {"format": name} for name in ["slack", "discord", "teams"]})
    config = yaml.safe_load(watcher.config.read_text())
    config["alerts"]["dashboard_url"] = "https://bench.example.org"
    watcher.config.write_text(yaml.safe_dump(config))
    flags = ["--data", watcher.data, "--listen", "127.0.0.1:0", "--config", watcher.config]
    server = watcher.daemon = watcher.start_daemon("aggregator", *flags)
    records = nights(8, {2: 1.1, 1: 1 / 1.1}, hosts="a")
    left = {"good": "g", "bad": "b", "commits": 7}
    server.load([*records, proof_of(records, "a", "c2", "undecided", id_="p0", range=left)])
    assert "7 commits left" in watcher.await_sent()[0]["text"]

    server.load([proof_of(records, "a", "c2", id_="p 1", settles=["p0"])])
    alert = watcher.await_sent(2)[1]
    link = "https://bench.example.org/?view=run&id=p%201"
    assert (alert["proof"]["commit"], alert["evidence_url"]) == ("bad1", link)
    assert server.get("runs/p%201")["proof"]["author"] == "test"
    for name in ["slack", "discord?wait=true", "teams"]:
        wait_for(lambda: "bad1" in json.dumps(receiver.messages(name)), name)
        text = json.dumps(receiver.messages(name)[-1]).replace("&amp;", "&")
        assert "k latency +10.0% (+9.0% to +11.0%) in gemm" in text and "by test" in text
        assert link in text and ("<b>" not in text or name == "teams")

    revert = dict(settles=["p 1"], commit="fix1", subject="Revert it", author="test")
    server.load([proof_of(records, "a", "c1", "undone", id_="p2", **revert)])
    closing = watcher.await_sent(3)[2]
    assert closing["over"] and 'Reverted by commit fix1 "Revert it"' in closing["text"]
    [incident] = incidents(server)
    assert (incident["status"], incident["proof"]["revert"]["commit"]) == ("undone", "fix1")
    assert len(watcher.settled()) == 3 and watcher.listed("incident") == []
    assert len({alert["delivery_id"] for alert in watcher.sent()}) == 3


@pytest.mark.both_stores
def test_one_host_of_a_model_holds_the_claim_until_it_expires_or_its_proof_arrives(aggregator):
    def claim(host, seconds=600, **members):
        body = {"host": host, "suite": "gemm", "hardware": "H100", "seconds": seconds, **members}
        response = aggregator.request("investigations", json.dumps(body))
        check(response, "post", "/api/v1/investigations")
        return response.json

    assert claim("a")["granted"] and claim("c", hardware="A100")["granted"]
    assert (claim("b")["granted"], claim("b")["host"]) == (False, "a")
    claim("a", seconds=0.2)
    wait_for(lambda: claim("b", until_run="p1")["granted"], "the claim to expire")
    assert not claim("a")["granted"]
    records = nights(6, {1: 1.1}, hosts="b")
    aggregator.load([*records, proof_of(records, "b", "c1")])
    answer = claim("a")
    assert answer["granted"] and [proof["commit"] for proof in answer["proofs"]] == ["bad1"]
    assert aggregator.request("investigations", '{"host": "a"}').status == 400


def test_a_hosts_token_neither_claims_nor_proves_for_another(aggregator, tmp_path):
    records = nights(6, {1: 1.1}, hosts="ab")
    token = bearer(create(tmp_path / "central", "a", "--scope", "write", "--host", "a"))

    def statuses(host):
        claim = json.dumps({"host": host, "suite": "gemm", "seconds": 1})
        proof = to_lines([proof_of(records, host, "c1", "noise", id_=host)])
        routes = [("investigations", claim), ("import", proof)]
        return [aggregator.request(route, body, token).status for route, body in routes]

    wait_for(lambda: statuses("b") == [403, 403], "the token to be in force")
    assert statuses("a") == [200, 200]
