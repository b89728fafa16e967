"""Aggregators on three real replicas and ZooKeeper. The cluster and its tables are dear to make, so
all is one test. tests/bench/replica_faults.py strikes for longer."""

import os
from concurrent.futures import ThreadPoolExecutor

from tests.support.clickhouse import SHORTEN_LEASE
from tests.support.harness import benchd, wait_for
from tests.support.replica_trial import Trial, numbered
from tests.support.replicas import Replicas
from tests.support.sender import values

QUORUM = "benchd&insert_quorum=2&insert_deduplicate=0&select_sequential_consistency=1"
PARTITION_MS = 2764800000
STRAY_STEP = "INSERT INTO journal_local (batch, step) VALUES (1, 'withdraw')"


def stray_record(replicas):
    """Into the partition of the latest records, but of a batch that has no commit."""
    [[batch]] = replicas.sql("SELECT max(batch) FROM journal", "benchd")
    last = (int(batch) // PARTITION_MS + 1) * PARTITION_MS - 1
    return f"INSERT INTO records_local (suite, batch) VALUES ('s', {last})"


def is_new(aggregator, number):
    response = aggregator.request("batches", numbered(number))
    assert response.status == 200, response.body
    return response.json["records"] == 1


def shows(server, number):
    """By ClickHouse's own consistent reading."""
    record = f"SELECT batch FROM records_local WHERE `metrics.value` = [{number}]"
    return bool(server.sql(f"SELECT 1 FROM journal_local WHERE batch IN ({record})", QUORUM))


def check_late_insert(replicas, aggregator, insert, number):
    """It gets its block number, and reaches ZooKeeper after a whole batch has overtaken it."""
    link, before = replicas.keeper_links[2], values(aggregator)
    link.cut_at = b"required_number_of_replicas"
    with ThreadPoolExecutor(1) as pool:
        late = pool.submit(replicas.servers[2].sql, insert, QUORUM)
        wait_for(lambda: not link.is_whole.is_set(), "the insert to be under way")
        try:
            assert is_new(aggregator, number)
        finally:
            link.mend()
        late.result()
    replicas.await_level("benchd")
    assert not shows(replicas.servers[0], number)
    assert values(aggregator) == sorted([*before, number])
    assert not is_new(aggregator, number)


def check_gap(replicas, aggregator, number):
    """A replica misses a batch and then takes an insert, which is all that ClickHouse looks for."""
    laggard = replicas.servers[2]
    laggard.sql("SYSTEM STOP FETCHES benchd.records_local")
    assert is_new(aggregator, number)
    laggard.sql(stray_record(replicas), QUORUM)
    assert not shows(laggard, number)
    only_there = "prefer_localhost_replica=1&max_replica_delay_for_distributed_queries=300"
    log, seen = laggard.folder / "log", (laggard.folder / "log").stat().st_size

    def refusals():
        return log.read_bytes()[seen:].count(b"FROM records WHERE 0 IN")

    verify = "verify", "--clickhouse", f"{laggard.url}/benchd?{only_there}"
    with ThreadPoolExecutor(1) as pool:
        check = pool.submit(benchd, *verify, status=None)
        wait_for(lambda: check.done() or refusals() > 1, "the replica to be asked again", 60)
        assert not check.done(), check.result()
        laggard.sql("SYSTEM START FETCHES benchd.records_local")
        done = check.result()
    # The replica may put off its next fetch for ten seconds, which is as long as benchd waits.
    if "has not caught up" in done.stderr:
        replicas.await_level("benchd")
        done = benchd(*verify)
    assert done.returncode == 0 and f"{-number} records" in done.stdout


def check_quorum_is_never_dropped(replicas):
    """A server that holds no replica cannot count them."""
    replicas.sql("CREATE DATABASE front")
    for [table] in replicas.sql("SHOW TABLES FROM benchd NOT LIKE '%_local'"):
        if table != "points":
            replicas.sql(f"CREATE TABLE front.{table} AS benchd.{table}")
    refusal = benchd("verify", "--clickhouse", f"{replicas.url}/front", status=1).stderr
    assert "cannot tell the quorum" in refusal


def check_under_faults(replicas):
    with Trial(replicas, "benchd", pause_s=1) as trial:
        trial.raise_alert(1)
        trial.await_alerts()
        leader = trial.leader()
        with trial.killed_aggregator(leader):
            replicas.sql(SHORTEN_LEASE, "benchd")
            with trial.killed_replica(leader):
                trial.await_progress()
        with trial.cut_off_aggregator(leader), trial.cut_off_replica(leader):
            trial.await_progress()
        trial.raise_alert(0)
        assert trial.check()["void batches"] > 0


def test_nothing_is_lost_doubled_or_skipped_and_no_alert_comes_twice(start_daemon, tmp_path):
    # The last replica keeps its session through the time that its inserts are held up.
    with Replicas(tmp_path, sessions_ms=(4000, 4000, 20000)) as replicas:
        replicas.create("benchd")
        check_quorum_is_never_dropped(replicas)
        flags = ("--data", tmp_path / "first", "--listen", "127.0.0.1:0")
        url = f"{replicas.url}/benchd?load_balancing=in_order"
        aggregator = start_daemon("aggregator", *flags, "--clickhouse", url)
        assert is_new(aggregator, -1)
        check_late_insert(replicas, aggregator, stray_record(replicas), -2)
        check_late_insert(replicas, aggregator, STRAY_STEP, -3)
        check_gap(replicas, aggregator, -4)
        aggregator.stop()
        if not os.environ.get("BENCHD_SANITIZED"):  # the servers' share of the work is the same
            check_under_faults(replicas)
