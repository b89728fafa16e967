"""Today's binary against what each release stored, sent and answered. A failure here is a broken
promise: mend the product, and leave tests/released/VERSION as it is."""

import json
import tarfile
from datetime import datetime

import pytest

from tests.released.replay import (
    RELEASED,
    SECOND,
    STORES,
    Site,
    await_night,
    converse,
    differences,
    exact,
    exact_lines,
    read_conversation,
    read_interface,
    read_packed,
    response_facts,
)
from tests.support.harness import benchd, to_lines, wait_for
from tests.support.relay import Relay
from tests.support.results import result

RELEASES = sorted(path.name for path in RELEASED.glob("[0-9]*"))
NEW_RECORD = result(26, {"t": 0.1}, suite="late", name="a")


def having(path):
    """The releases whose folder has it, since earlier ones lack what came later."""
    return [release for release in RELEASES if (RELEASED / release / path).exists()]


@pytest.fixture(params=RELEASES)
def release(request):
    return RELEASED / request.param


with_second_agent = pytest.mark.parametrize("release", having(f"{SECOND}.jsonl.xz"), indirect=True)


@pytest.fixture
def site(release, tmp_path):
    with Site.open(tmp_path / "site", release) as opened:
        yield opened


def records_of(release, name):
    records = exact_lines(read_packed(release / f"{name}.jsonl.xz"))
    assert records
    return records


def exported(server, **parameters):
    response = server.request("export", **parameters)
    assert response.status == 200, response.body
    return exact_lines(response.body)


def changed_answers(site, answers):
    assert answers
    found = {q: differences(exact(old), exact(site.answer(q))) for q, old in answers.items()}
    return {question: changes for question, changes in found.items() if changes}


def facts_gone(site, interface):
    return [
        f"{question}: {fact}"
        for question, facts in interface
        for fact in sorted(facts - site.facts(question))
    ]


def check_cursor(server, cursor, records):
    response = server.request("export", after=cursor)
    assert "Benchd-Restarted" not in response.headers
    assert records and differences(records, exact_lines(response.body)) == []


def test_this_version_is_pinned():
    assert benchd("--version").stdout.split()[1] in RELEASES, "run tests/released/pin.py"


@pytest.mark.parametrize(
    "release, name",
    [(release, name) for name in STORES for release in having(f"{name}.jsonl.xz")],
    indirect=["release"],
)
def test_a_store_opens_whole_and_stays_so(site, release, name):
    data = STORES[name]

    def check(records):
        site.run(f"benchd verify --data {data}")
        export = site.run(f"benchd export --data {data}").stdout
        assert differences(records, exact_lines(export)) == []

    records = records_of(release, name)
    check(records)
    # Every old record must be recognised, or what an agent sends again would count twice.
    lines = read_packed(release / f"{name}.jsonl.xz").decode() + to_lines([NEW_RECORD])
    done = site.run(f"benchd import - --data {data} --max-future 99999w --json", stdin=lines)
    counts = json.loads(done.stdout)
    assert (counts["records"], counts["duplicates"]) == (1, len(records))
    site.run(f"benchd compact --data {data}")
    check(records + [exact(json.dumps(NEW_RECORD))])


def test_an_aggregator_answers_as_before_and_after_compacting(site, release):
    answers = json.loads(read_packed(release / "answers.json.xz"))
    since_cursor = records_of(release, "central")[site.notes["records_before_cursor"] :]
    server = site.start_aggregator()
    for is_compacted in False, True:
        assert changed_answers(site, answers) == {}
        check_cursor(server, site.notes["cursor"], since_cursor)
        assert server.load(site.notes["deleted"])["records"] == 0
        if not is_compacted:
            server.stop()
            site.run("benchd compact --data central")
            server.start()


def test_tokens_keep_their_rights_and_no_alert_is_told_again(site, release):
    site.prepare_for_questions()
    told = [alert for message in site.receiver.messages("pager") for alert in message["alerts"]]
    assert site.receiver.messages("newcomer")
    # The history's slow GPU is news to a store of 0.1.0, which had no such alert.
    news = [("health", "GPU-f")] if release.name == "0.1.0" else []
    assert [(alert["kind"], alert.get("device")) for alert in told] in ([], news)

    def status(token, host):
        headers = {"Authorization": f"Bearer {token}"}
        return site.server.request("hosts", json.dumps({"host": host}), headers).status

    agents = site.token("gpu-01")
    assert [status(agents, "gpu-01"), status(agents, "a"), status("no", "a")] == [200, 403, 401]


def test_an_agent_goes_on_where_it_stopped(site, release):
    def first_cases(records):
        return [record["run"]["id"] for record in records if record.get("case") == "first"]

    before = records_of(release, "central")
    server = site.start_aggregator()
    (site.folder / "go").touch()
    with Relay(server) as relay:
        agent = site.start_agent(relay.url)
        site.await_idle_agent()
        wait_for(lambda: not agent.get("status")["replication"]["backlog"], "the backlog")
        assert agent.get("status")["replication"]["set_aside"] == 1
        agent.stop()
    receipts = [reply.json for path, *_, reply in relay.passed_on if "/batches" in path]
    assert sum(receipt["duplicates"] for receipt in receipts) == 0
    arrived = exported(server)[len(before) :]
    # Only its saved schedule says that gemm is due, and only a mark that sum is measured.
    assert {record["suite"] for record in arrived} == {"imported", "long", "gemm"}
    # On another kernel, that run ends with its finished case and a new one measures all.
    assert first_cases(arrived).count(site.notes["interrupted_run"]) == 1


def test_an_old_agents_requests_are_taken(site, release):
    def send(server, with_receipts):
        for request in json.loads((release / "wire/requests.json").read_text()):
            path = request["path"] if with_receipts else request["path"].partition("?")[0]
            body = (release / "wire" / request["body"]).read_bytes()
            response = server.request(path, body, request["headers"])
            assert response.status == 200, response.body
            assert set(request["answer"]) <= response_facts(response)
        return exact(body)

    records = records_of(release, "central")
    server = site.start_aggregator()
    send(server, with_receipts=True)
    assert len(exported(server)) == len(records)

    empty = site.start_aggregator(data="empty")
    heartbeat = send(empty, with_receipts=False)
    agents = [record for record in records if record.get("host") == "gpu-01"]
    assert agents and differences(agents, exported(empty)) == []
    [host] = exact(empty.request("hosts").body)["hosts"]
    assert differences(heartbeat, {"host": host["host"], **host["agent"]}) == []


@with_second_agent
def test_an_agent_remembers_its_proof_and_its_drain_and_takes_what_waits(site):
    def proofs():
        return server.get("runs", where="benchd.proof!=", probes="include")["runs"]

    def trials():
        return server.export(where=[f"host={SECOND}", "run.kind=probe"])

    server = site.start_aggregator()
    proved, tried, hooks = proofs(), trials(), site.hooks_run()
    agent = site.start_second_agent("--upstream", server.url)
    await_night(agent, datetime.fromisoformat(site.notes["next_day"]))
    site.run(f"benchd requests {site.notes['waiting']} --server $SERVER")
    wait_for(lambda: not server.get("requests", state="queued,running")["requests"], "the other")
    wait_for(lambda: not server.get("drains")["drains"], "the end of the drain")
    assert site.hooks_run() == [*hooks, "resumed"]
    wait_for(lambda: not agent.get("status")["replication"]["backlog"], "the backlog")
    # The night is as slow as the last, which needs no trial. Each request has made one record.
    assert proved and proofs() == proved and len(trials()) == len(tried) + 2


@with_second_agent
def test_an_old_agents_claims_reports_and_drains_are_taken(site, release):
    def account(server, request_ids):
        requests = [server.get(f"requests/{id_}") for id_ in request_ids]
        [host] = server.get("health", host=SECOND)["hosts"]
        return {
            "answers": [(request["state"], request["result"]) for request in requests],
            "records": server.export(where=f"host={SECOND}"),
            "devices": host["devices"],
            "drained": [drain["host"] for drain in server.get("drains")["drains"]],
        }

    empty = site.start_aggregator(data="empty")
    calls = read_conversation(release)
    ids = converse(empty, calls)
    asked = [call["ids"]["id"] for call in calls if call["path"].endswith("/requests")]
    got, pinned = account(empty, map(ids.get, asked)), account(site.start_aggregator(), asked)
    assert all(pinned.values()) and got == pinned


def test_an_old_export_in_msgpack_is_taken(site, release):
    server = site.start_aggregator(data="empty")
    assert server.request("batches", read_packed(release / "wire/export.msgpack.xz")).status == 200
    assert differences(records_of(release, "central"), exported(server)) == []
    assert server.load(site.notes["deleted"])["records"] == 0


def test_a_database_in_clickhouse_opens_whole(databases, site, release):
    """`databases` comes first, so that the aggregator stops before its database is dropped."""
    dump = site.folder / "dump"
    with tarfile.open(release / "clickhouse.tar.xz") as archive:
        archive.extractall(dump)
    name = databases.name()
    for statement in (dump / "schema.sql").read_text().split(";")[:-1]:
        databases.server.sql(statement.replace("`benchd`", name))
    for rows in dump.glob("*.rows"):
        insert = f"INSERT INTO {rows.stem} FORMAT RowBinary\n".encode()
        databases.sql(insert + rows.read_bytes())
    notes = json.loads((dump / "notes.json").read_text())
    records = exact_lines((dump / "records.jsonl").read_text())
    server = site.start_aggregator("--clickhouse", databases.url(), data="front")
    assert differences(records, exported(server)) == []
    assert changed_answers(site, notes["answers"]) == {}
    check_cursor(server, notes["cursor"], records[notes["records_before_cursor"] :])
    lines = (dump / "records.jsonl").read_text() + to_lines([NEW_RECORD, *site.notes["deleted"]])
    assert server.request("import", lines).json["records"] == 1
    benchd("verify", "--clickhouse", databases.url())


def test_no_route_field_flag_or_key_is_gone(site, release):
    site.prepare_for_questions()
    interface = read_interface(release / "interface.txt")
    gone = facts_gone(site, interface)
    assert len(interface) > 100 and not gone, "\n".join(["These are gone:", *gone])

    (site.folder / "odd.yaml").write_text("{name: odd, command: [x], colour: red}")
    never_there = [
        ("GET $SERVER/api/v1/colours", {"status 200"}),
        ("GET $SERVER/api/v1/runs?unknown=1", {"parameter colour"}),
        ("GET $SERVER/api/v1/runs", {".runs[].colour", ".runs[].id number"}),
        ("GET $SERVER/api/v1/runs?format=csv", {"column colour"}),
        ("GET $SERVER/metrics", {"metric benchd_colour gauge"}),
        ("benchd --help", {"command colour"}),
        ("benchd run --help", {"flag --colour alone", "flag --data alone"}),
        ("benchd check odd.yaml", {"exit 0"}),
    ]
    assert len(facts_gone(site, never_there)) == sum(len(facts) for _, facts in never_there)


@pytest.mark.parametrize(
    "new, found",
    [
        ('{"a": [0, {"b": 0.3, "more": 1}], "more": 1}', 0),
        ('{"a": [-0, {"b": 0.3}]}', 1),
        ('{"a": [0, {"b": 0.30000000000000004}]}', 1),
        ('{"a": [false, {"b": "0.3"}]}', 2),
        ('{"a": [0, {}]}', 1),
        ('{"a": [0]}', 1),
    ],
)
def test_only_additions_make_no_difference(new, found):
    assert len(differences(exact('{"a": [0, {"b": 0.3}]}'), exact(new))) == found
