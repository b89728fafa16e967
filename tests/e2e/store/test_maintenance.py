"""Backups, deletion, retention, a full disk, and what a daemon tells systemd and Prometheus."""

import json
import math
import os
import random
import re
import resource
import signal
import socket
import time

import pytest

from tests.support.access import bearer, create, limited
from tests.support.harness import benchd, json_lines, to_lines, wait_for
from tests.support.points import FULL_RECORD, batch, ms, point
from tests.support.relay import Relay
from tests.support.sender import Sender, values
from tests.support.skips import by_design


def totals(data):
    return json.loads(benchd("status", "--data", data, "--json").stdout)["store"]


def test_backup_restore_compact_and_verify(aggregator, tmp_path):
    data, backup = tmp_path / "central", tmp_path / "backup"
    for day in range(1, 12):
        aggregator.load(
            [FULL_RECORD] + [point(f"2026-01-{day:02}", i, name=f"k{i}") for i in range(200)]
        )
    records = aggregator.export()
    cursor = aggregator.request("export").headers["Benchd-Cursor"]
    create(data, "reader", "--scope", "read")
    benchd("backup", backup, "--data", data)
    benchd("verify", "--data", data)
    assert "already holds" in benchd("backup", backup, "--data", data, status=2).stderr
    assert "in use" in benchd("compact", "--data", data, status=2).stderr

    aggregator.stop()
    before = totals(data)["file_bytes"]
    benchd("compact", "--data", data)
    assert totals(data)["file_bytes"] < before
    benchd("restore", backup, "--data", tmp_path / "restored", "--with-tokens")
    for folder in (data, backup, tmp_path / "restored"):
        assert json_lines(benchd("export", "--data", folder).stdout) == records
        assert benchd("export", "--data", folder, "--after", cursor).stdout == ""
        assert "reader" in benchd("token", "list", "--data", folder).stdout

    file = backup / "data.mdb"
    whole = file.read_bytes()
    file.write_bytes(whole.replace(b"matmul", b"matmuk"))
    assert "damaged" in benchd("verify", "--data", backup, status=1).stderr
    assert "matmuk" not in benchd("export", "--data", backup, status=1).stdout
    assert "damaged" in benchd("restore", backup, "--data", tmp_path / "no", status=1).stderr
    assert list((tmp_path / "no").glob("*")) == []


def test_a_restore_keeps_newer_tokens_and_agents_send_again(aggregator, start_daemon, tmp_path):
    data, backup = tmp_path / "central", tmp_path / "backup"
    leaked = create(data, "leaked", "--scope", "admin")
    benchd("backup", backup, "--data", data)
    benchd("token", "revoke", "leaked", "--data", data)
    sender = Sender(start_daemon, tmp_path)
    sender.store(1, 2)
    sender.start(aggregator.url, env={"BENCHD_TOKEN": create(data, "new", "--scope", "write")})
    sender.drain()

    (data / "data.mdb").unlink()
    assert "stop it first" in benchd("restore", backup, "--data", data, status=2).stderr
    aggregator.stop()
    assert "keeps its own tokens" in benchd("restore", backup, "--data", data).stderr
    aggregator.start()
    assert aggregator.request("runs", headers=bearer(leaked)).status == 401
    sender.store(3)
    wait_for(lambda: totals(data)["records"] == 3, "the agent to send again")


def test_a_restore_after_a_lost_disk_revives_no_token(start_daemon, tmp_path):
    data, backup, fresh = tmp_path / "lost", tmp_path / "backup", tmp_path / "fresh"
    benchd("import", "-", "--data", data, stdin=to_lines([FULL_RECORD]))
    leaked = create(data, "leaked", "--scope", "admin")
    benchd("backup", backup, "--data", data)
    benchd("token", "revoke", "leaked", "--data", data)

    assert "no token is valid" in benchd("restore", backup, "--data", fresh).stderr
    restored = start_daemon("aggregator", "--data", fresh, "--listen", "127.0.0.1:0")
    assert [restored.request("runs", headers=h).status for h in ({}, bearer(leaked))] == [401, 401]
    new = create(fresh, "new", "--scope", "read")
    assert restored.request("runs", headers=bearer(new)).status == 200


@pytest.mark.skipif(os.geteuid() != 0, reason=by_design("only root can give files away"))
def test_what_root_restores_belongs_to_the_folder_s_owner(tmp_path):
    benchd("import", "-", "--data", tmp_path / "backup", stdin=to_lines([FULL_RECORD]))
    create(tmp_path / "backup", "reader", "--scope", "read")
    (data := tmp_path / "service").mkdir()
    os.chown(data, 4321, 4321)
    benchd("restore", tmp_path / "backup", "--data", data)
    assert {file.stat().st_uid for file in data.iterdir()} == {4321}


def test_a_store_that_is_cut_short_is_an_error_and_no_crash(tmp_path):
    benchd("import", "-", "--data", tmp_path, stdin=to_lines([FULL_RECORD]))
    os.truncate(tmp_path / "data.mdb", 2 * resource.getpagesize())
    for command in (["export"], ["aggregator", "--listen", "127.0.0.1:0"]):
        assert "cut short" in benchd(*command, "--data", tmp_path, status=1).stderr
    assert "damaged" in benchd("verify", "--data", tmp_path, status=1).stderr


@pytest.mark.both_stores
def test_a_deletion_reaches_mirrors_and_outlasts_a_resend(aggregator, start_daemon, tmp_path):
    site = limited(start_daemon, tmp_path, "--upstream", aggregator.url)
    records = [
        FULL_RECORD,
        point("2026-01-01", 1),
        point("2026-01-02", 2),
        point("2026-01-01", 3, host="old"),
    ]
    site.load(records)
    pull = ("pull", "--server", site.url, "--data", tmp_path / "mirror")
    benchd(*pull)
    [unnamed] = site.get("runs", from_="2026-01-02", to="2026-01-02")["runs"]
    for target in (("--run", "01JN3"), ("--run", unnamed["id"]), ("--host", "old")):
        assert benchd("delete", *target, "--server", site.url).stdout == "Deleted 1 record\n"
    assert "no run" in benchd("delete", "--run", "typo", "--server", site.url, status=2).stderr
    assert site.load(records)["records"] == 0
    benchd(*pull)
    wait_for(lambda: aggregator.export() == site.export(), "the upstream to follow")
    assert values(site) == [1]
    assert [host["host"] for host in site.get("hosts")["hosts"]] == ["a"]
    assert json_lines(benchd("export", "--data", tmp_path / "mirror").stdout) == site.export()
    benchd("delete", "--host", "a", "--data", tmp_path / "mirror")
    for place in (site.store_flags, aggregator.store_flags, ("--data", tmp_path / "mirror")):
        benchd("verify", *place)


@pytest.mark.both_stores
def test_old_telemetry_lives_on_as_exact_summaries(start_daemon, tmp_path):
    server = limited(
        start_daemon, tmp_path, "--keep-telemetry", "10d", "--keep-minute-summaries", "30d"
    )
    rng = random.Random(1)
    hour = int(time.time()) // 3600 * 3600
    readings = {days: [round(rng.uniform(70, 700), 3) for _ in range(180)] for days in (40, 20, 1)}
    records = [
        point(
            time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(hour - days * 86400 + i)),
            value,
            suite="telemetry",
        )
        for days, day_values in readings.items()
        for i, value in enumerate(day_values)
    ]
    cursor = server.request("export").headers["Benchd-Cursor"]
    server.load([*records, point("2020-01-01", 5, suite="gemm")])
    assert server.get("hosts")["hosts"][0]["records"] >= 181  # from here on, the count is kept

    def rollup(granularity):
        stats = "count,sum,min,max,last,p50"
        question = {"where": "suite=telemetry", "granularity": granularity, "stats": stats}
        return server.get("rollups", metric="x", **question)["series"][0]

    wait_for(lambda: rollup("minute")["count"] == [180] + [60] * 6, "retention")
    assert server.get("hosts")["hosts"][0]["records"] == 181
    hourly = rollup("hour")
    for stat, expect in [("sum", math.fsum), ("min", min), ("max", max), ("last", lambda v: v[-1])]:
        assert hourly[stat] == [expect(day_values) for day_values in readings.values()]
    assert [value is None for value in hourly["p50"]] == [True, True, False]
    assert len(server.export()) == 181, "recent telemetry and every result stay"
    assert server.request("export", after=cursor).headers["Benchd-Gap"] == "true"
    assert server.load(records)["records"] == 0 and rollup("hour") == hourly
    benchd("verify", *server.store_flags)
    server.request("deletions", b"", host="a")
    assert server.get("rollups", metric="x")["series"] == []


@pytest.mark.both_stores
def test_late_telemetry_fills_a_hole_between_summaries_once(start_daemon, tmp_path):
    server = limited(start_daemon, tmp_path)

    def readings(*times):
        return [point(f"2020-01-{time}Z", 1, suite="telemetry") for time in times]

    def summarised():
        question = {"where": "suite=telemetry", "granularity": "year", "stats": "count"}
        wait_for(lambda: server.export() == [], "retention")
        return server.get("rollups", metric="x", **question)["series"][0]["count"]

    early = readings("01T10:00:05", "01T10:00:15", "01T10:02:00", "03T10:00:05")
    late = readings("01T10:01:59", "01T10:08:00", "02T10:00:05", "03T10:00:06")
    server.load(early)
    assert summarised() == [4]
    assert server.load(early + late) == {"records": 4, "duplicates": 4, "rejected": 0}
    assert summarised() == [8]
    assert server.load(early + late)["records"] == 0


@pytest.mark.both_stores
def test_logs_expire_and_results_stay(start_daemon, tmp_path):
    server = limited(start_daemon, tmp_path, "--keep-logs", "1s")
    server.load([FULL_RECORD])
    wait_for(lambda: "log" not in server.get("runs/01JN3"), "the log to expire")
    run = server.get("runs/01JN3")
    assert run["command"] == ["bench", "--all"] and run["records"][0]["samples"]


def test_an_agent_drops_only_what_is_replicated(aggregator, start_daemon, tmp_path):
    sender = Sender(start_daemon, tmp_path)
    sender.store(1)
    sender.start(aggregator.url, "--keep-replicated", "1s")
    wait_for(lambda: totals(sender.data)["records"] == 0, "acknowledged records to expire")
    aggregator.stop()
    sender.store(2)
    time.sleep(4.5)  # two rounds of retention
    assert totals(sender.data)["records"] == 1
    aggregator.start()
    wait_for(lambda: values(aggregator) == [1, 2], "the rest")
    benchd("verify", "--data", sender.data)


def bulky_sender(start_daemon, tmp_path):
    """With ten batches of 100 kB."""
    sender, rng = Sender(start_daemon, tmp_path), random.Random(2)
    for step in range(10):
        noise = {"conditions": {"noise": rng.randbytes(100_000).hex()}}
        records = to_lines([point("2026-01-01", step, **noise)])
        benchd("import", "-", "--data", sender.data, stdin=records)
    return sender


def test_a_size_cap_loses_nothing_that_the_upstream_takes(aggregator, start_daemon, tmp_path):
    sender = bulky_sender(start_daemon, tmp_path)
    with Relay(aggregator, lambda _: time.sleep(1)) as slow:  # retention has its turn meanwhile
        sender.start(slow.url, "--max-size", "600K")
        wait_for(lambda: totals(sender.data)["used_bytes"] <= 600 * 1024, "the cap")
        sender.drain()
    assert (values(aggregator), totals(sender.data)["lost_records"]) == (list(range(10)), 0)


def test_a_size_cap_loses_nothing_that_the_next_upstream_takes(aggregator, start_daemon, tmp_path):
    sender, replies = bulky_sender(start_daemon, tmp_path), iter([(503, {}, b"")])

    def fail_once(_):
        return next(replies, None)

    with Relay(aggregator, fail_once) as one, Relay(aggregator, fail_once) as other:
        sender.start(one.url, "--upstream", other.url, "--max-size", "600K")
        sender.drain()
    assert one.arrivals and other.arrivals
    assert (values(aggregator), totals(sender.data)["lost_records"]) == (list(range(10)), 0)


def test_a_size_cap_holds_against_batches_that_are_refused(aggregator, start_daemon, tmp_path):
    sender = bulky_sender(start_daemon, tmp_path)
    token = create(tmp_path / "central", "gpu-01", "--scope", "write", "--host", "gpu-01")
    sender.start(aggregator.url, "--max-size", "600K", env={"BENCHD_TOKEN": token})
    sender.drain()
    wait_for(lambda: totals(sender.data)["used_bytes"] <= 600 * 1024, "the cap")
    store = totals(sender.data)
    assert 0 < store["lost_records"] == 10 - store["records"] < 10
    sender.daemon.process.send_signal(signal.SIGHUP)  # retries what was set aside
    wait_for(lambda: "has no records left" in sender.daemon.log, "a dropped batch's turn")
    assert "has been accepted" not in sender.daemon.log


def test_a_daemon_is_not_its_own_upstream(start_daemon, tmp_path):
    config = tmp_path / "benchd.yaml"
    config.write_text("")
    server = limited(start_daemon, tmp_path, "--config", config)
    server.load([point("2026-01-01", 1)])
    config.write_text(f"upstream: {server.url}\nkeep_replicated: 0s\n")
    server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "the upstream is this daemon itself" in server.log, "the refusal")
    wait_for(lambda: "replication" in server.get("status"), "the new settings to show")
    assert (server.get("status")["replication"]["backlog"], values(server)) == (1, [1])


def test_a_size_cap_drops_the_oldest_and_counts_the_loss(aggregator, start_daemon, tmp_path):
    aggregator.stop()
    sender = bulky_sender(start_daemon, tmp_path)
    sender.start(aggregator.url, "--max-size", "600K")
    wait_for(lambda: "dropped before they were replicated" in sender.daemon.log, "the report")
    store = totals(sender.data)
    assert (
        store["used_bytes"] <= 600 * 1024
        and 0 < store["lost_records"] == 10 - store["records"] < 10
    )
    assert "LOST" in benchd("status", "--data", sender.data).stdout
    aggregator.start()
    sender.drain()
    assert values(aggregator) == list(range(store["lost_records"], 10))


def test_a_full_disk_is_back_pressure_and_writes_resume(aggregator, tmp_path):
    aggregator.load([point("2026-01-01", 1)])
    size = (tmp_path / "central/data.mdb").stat().st_size
    large = batch([0, 0, 0, 1000, [2], {"conditions": {"noise": os.urandom(500_000).hex()}}])
    resource.prlimit(aggregator.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    refusal = aggregator.request("batches", large)
    assert (refusal.status, refusal.headers["Retry-After"]) == (503, "2")
    assert "cannot commit" in refusal.json["error"] and values(aggregator) == [1]
    resource.prlimit(aggregator.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert aggregator.request("batches", large).json["records"] == 1


def test_reload_notify_and_watchdog(start_daemon, tmp_path):
    config = tmp_path / "benchd.yaml"
    config.write_text("max_size: 1K\n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name := f"\0benchd-test-{os.getpid()}")
        systemd.settimeout(30)
        env = {"NOTIFY_SOCKET": "@" + name[1:], "WATCHDOG_USEC": 2_000_000}
        flags = ("--data", tmp_path / "d", "--listen", "127.0.0.1:0", "--config", config)
        server = start_daemon("aggregator", *flags, env=env)
        assert [systemd.recv(64), systemd.recv(64)] == [b"READY=1", b"WATCHDOG=1"]

        def reload(text):
            config.write_text(text)
            server.process.send_signal(signal.SIGHUP)
            while systemd.recv(64) != b"READY=1":
                pass
            return server.request("batches", batch([0, 0, 0, ms("2026-01-01"), [1]]))

        assert "max-size" in reload("max_size: 1G\nmax_sise: 2\n").json["error"]
        assert f"reload failed: {config}:2: max_sise" in server.log
        assert reload("max_size: 1G\n").json["records"] == 1


def test_metrics_are_in_prometheus_s_format(aggregator, start_daemon, tmp_path):
    sender = Sender(start_daemon, tmp_path)
    (sender.suites / "s.yaml").write_text("name: s\nschedule: 0 0 29 2 *\ncommand: ['true']\n")
    sender.store(1, 2)
    sender.start(aggregator.url, "--listen", "127.0.0.1:0", "--lock-dir", tmp_path / "locks")
    sender.drain()
    text = sender.daemon.request("/metrics").body.decode()
    for line in text.splitlines():
        assert re.fullmatch(r'# (HELP|TYPE) \w+ .+|benchd_\w+(\{\w+="[^"]*"\})? [\d.e+]+', line)
    assert (
        "\nbenchd_store_records 2\n" in text and "\nbenchd_replication_backlog_batches 0\n" in text
    )
    assert 'benchd_suite_next_run_time_seconds{suite="s"}' in text
    assert b'benchd_http_responses_total{code="200"}' in aggregator.request("/metrics").body


def test_records_deleted_before_they_left_hold_up_nothing(aggregator, start_daemon, tmp_path):
    sender = Sender(start_daemon, tmp_path)
    benchd("import", "-", "--data", sender.data, stdin=to_lines([FULL_RECORD]))
    benchd("delete", "--run", "01JN3", "--data", sender.data)
    sender.store(1)
    sender.start(aggregator.url)
    sender.drain()
    assert (values(aggregator), sender.replication["set_aside"]) == ([1], 0)
    facets = json.loads(benchd("query", "facets", "--data", sender.data, "--json").stdout)
    assert "matmul" not in json.dumps(facets)
