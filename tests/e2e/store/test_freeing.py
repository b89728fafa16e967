"""Series and labels go with their last point, and no host can use up the store's."""

import json
import random
import signal
import tarfile
import threading
import time

from tests.released.replay import RELEASED
from tests.support.harness import benchd, to_lines, wait_for
from tests.support.points import batch, count, point
from tests.support.sender import Sender, values
from tests.support.store_reader import Store, read_databases

NOW_MS = int(time.time() * 1000)


def totals(data):
    return json.loads(benchd("status", "--data", data, "--json").stdout)["store"]


def catalog(data):
    db = read_databases(data)
    sizes = [len(db[name]) for name in ("word_ids", "cases", "case_ids", "postings")]
    return sorted(db["words"].values()), sizes, totals(data)["series"]


def cases(host, names, time_ms=NOW_MS, rows=1, run=None):
    """A batch with these cases of the metric x."""
    labels = [{"host": host, "suite": "s", "name": str(name)} for name in names]
    records = [[i, 0, 0, time_ms - row, [i]] for i in range(len(labels)) for row in range(rows)]
    return batch(*records, labels=labels, runs=[{"id": run} if run else {}])


def post(server, body):
    response = server.request("batches", body)
    assert response.status == 200, response.body
    return response.json["records"]


def test_a_deleted_host_leaves_the_catalog_as_if_it_had_never_been(tmp_path):
    kept = [point("2026-01-01", i, name=f"k{i}") for i in range(30)]
    gone = [
        point("2026-01-01", i, host="b", name=f"k{i}", tag=str(i), metrics={"x": 1, f"m{i}": 2})
        for i in range(30)
    ]
    mixed = [record for pair in zip(gone, kept) for record in pair] + [gone[0] | {"name": "last"}]
    data, clean = tmp_path / "data", tmp_path / "clean"
    benchd("import", "-", "--data", data, stdin=to_lines(mixed))
    benchd("import", "-", "--data", clean, stdin=to_lines(kept))
    benchd("delete", "--host", "b", "--data", data)

    assert catalog(data) == catalog(clean)
    assert len(Store(data).records()) == 30
    benchd("verify", "--data", data)
    for where in ([], ["--where", "host=a"], ["--where", "name=k7"], ["--where", "tag=7"]):
        answers = [benchd("export", "--data", one, *where).stdout for one in (data, clean)]
        assert answers[0] == answers[1]


def test_a_case_lives_as_long_as_any_of_its_points(aggregator, tmp_path):
    post(aggregator, cases("a", ["both", "first"], NOW_MS - 2, run="one"))
    post(aggregator, cases("a", ["both", "second"], NOW_MS - 1, run="two"))
    for run, left in ("one", 2), ("two", 0):
        assert aggregator.request("deletions", b"", run=run).json == {"deleted": 2}
        assert aggregator.get("status")["store"]["series"] == left

    assert post(aggregator, cases("a", ["second", "both"], run="three")) == 2
    assert post(aggregator, cases("a", ["second", "both"], run="three")) == 0
    assert sorted(record["name"] for record in aggregator.export()) == ["both", "second"]
    benchd("verify", "--data", tmp_path / "central")


def test_what_0_1_0_left_without_points_is_freed(tmp_path):
    with tarfile.open(RELEASED / "0.1.0" / "data.tar.xz") as archive:
        archive.extractall(tmp_path)
    data = next(tmp_path.glob("**/central/data.mdb")).parent
    before, records = totals(data)["series"], benchd("export", "--data", data).stdout
    assert read_databases(data)["meta"][b"version\0"] == b"\1"
    benchd("compact", "--data", data)
    assert read_databases(data)["meta"][b"version\0"] == b"\2"
    assert totals(data)["series"] < before
    assert benchd("export", "--data", data).stdout == records
    benchd("verify", "--data", data)


def test_old_labels_push_no_unsent_results_out_of_an_agent(aggregator, start_daemon, tmp_path):
    sender, rng = Sender(start_daemon, tmp_path), random.Random(1)
    old = [point("2026-01-01", -1, host="gpu-01", tag=rng.randbytes(500).hex()) for _ in range(800)]
    benchd("import", "-", "--data", sender.data, stdin=to_lines(old))
    sender.start(aggregator.url)
    sender.drain()
    sender.daemon.stop()
    aggregator.stop()

    sender.store(1, 2, 3)
    sender.start(aggregator.url, "--max-size", "600K")
    wait_for(lambda: totals(sender.data)["used_bytes"] <= 600 * 1024, "the cap")
    assert [totals(sender.data)[key] for key in ("records", "series", "lost_records")] == [3, 1, 0]
    aggregator.start()
    sender.drain()
    assert values(aggregator)[800:] == [1, 2, 3]


def test_old_runs_push_no_unsent_results_out_of_an_agent(aggregator, start_daemon, tmp_path):
    sender, rng = Sender(start_daemon, tmp_path), random.Random(1)

    def result(value, run):
        facts = {"run": {"id": run, "environment": {"job": run}}, "commit": f"c-{run}"}
        return point("2026-01-01", value, host="gpu-01", **facts)

    old = [result(-1, rng.randbytes(60).hex()) for _ in range(1500)]
    benchd("import", "-", "--data", sender.data, stdin=to_lines(old))
    sender.start(aggregator.url)
    sender.drain()
    sender.daemon.stop()
    aggregator.stop()

    unsent = [result(1, "new"), result(2, old[0]["run"]["id"])]
    benchd("import", "-", "--data", sender.data, stdin=to_lines(unsent))
    sender.start(aggregator.url, "--max-size", "300K")
    wait_for(lambda: totals(sender.data)["used_bytes"] <= 300 * 1024, "the cap")
    assert [totals(sender.data)[key] for key in ("records", "lost_records")] == [2, 0]
    assert len(Store(sender.data).records()) == 2
    benchd("verify", "--data", sender.data)
    aggregator.start()
    sender.drain()
    arrived = [one for one in aggregator.export() if one["metrics"]["x"] > 0]
    assert len(arrived) == 2
    for got, sent in zip(arrived, unsent):
        assert (got["run"], got["commit"]) == (sent["run"] | {"kind": "imported"}, sent["commit"])


def test_a_host_at_its_quota_alerts_and_is_refused_alone(start_daemon, tmp_path):
    data = tmp_path / "central"
    uncounted = [point("2026-01-01", 1, host="runaway", name=f"old{i}") for i in range(6)]
    benchd("import", "-", "--data", data, stdin=to_lines(uncounted))
    flags = ["--data", data, "--listen", "127.0.0.1:0", "--max-host-series", 10]
    server = start_daemon("aggregator", *flags)
    assert post(server, cases("runaway", range(3))) == 3
    assert server.get("alerts")["alerts"] == []
    assert post(server, cases("runaway", range(3, 6), run="over")) == 3
    (alert,) = server.get("alerts")["alerts"]
    assert [alert[key] for key in ("kind", "status", "host")] == ["overdue", "refused", "runaway"]
    assert "max-host-series of 10" in alert["text"]

    body = cases("a", range(5)) + cases("runaway", ["more"]) + cases("b", range(5))
    refusal = server.request("batches", body)
    assert refusal.status == 413 and b"runaway" in refusal.body
    assert b"max-host-series of 10" in refusal.body
    assert (count(server, where="host=a"), count(server, where="host=b")) == (5, 5)
    assert post(server, cases("runaway", range(3), NOW_MS + 1)) == 3

    assert server.request("deletions", b"", run="over").status == 200
    assert server.get("alerts")["alerts"] == []
    assert post(server, cases("runaway", ["more"])) == 1
    assert server.request("batches", cases("runaway", ["still more"])).status == 413
    benchd("verify", "--data", data)


def test_a_long_deletion_goes_with_appends_and_outlasts_kills(aggregator, tmp_path):
    """It takes several transactions to drop these rows, and several to free their cases."""
    data, sent = tmp_path / "central", 0
    for part in range(5):
        names = range(part * 600, (part + 1) * 600)
        post(aggregator, cases("gone", names, rows=25) + cases("kept", names[:20], rows=25))
    aggregator.stop()
    benchd("compact", "--data", data)
    aggregator.start()

    def delete():
        try:
            aggregator.request("deletions", b"", host="gone")
        except OSError:
            pass

    def store():
        return aggregator.get("status")["store"]

    deleter = threading.Thread(target=delete)
    deleter.start()
    for has_begun in (lambda: store()["records"] < 77_500, lambda: store()["series"] < 3100):
        while not has_begun():
            sent += post(aggregator, cases("kept", [0], NOW_MS + sent + 1))
        aggregator.kill()
        deleter.join()
        benchd("verify", "--data", data)
        aggregator.start()
    wait_for(lambda: store()["series"] == 100, "the deletion to be finished")
    assert store()["records"] == count(aggregator) == 2500 + sent
    benchd("verify", "--data", data)


def test_a_round_tries_each_batch_that_was_set_aside_once(start_daemon, tmp_path):
    config = tmp_path / "central.yaml"
    config.write_text("max_host_series: 1\n")
    flags = ["--data", tmp_path / "central", "--listen", "127.0.0.1:0", "--config", config]
    server, sender = start_daemon("aggregator", *flags), Sender(start_daemon, tmp_path)
    for value in range(6):
        sender.store(value, name=f"k{value}")
    sender.start(server.url)
    sender.drain()
    assert sender.replication["set_aside"] == 5

    for quota in (3, 6):
        server.stop()
        config.write_text(f"max_host_series: {quota}\n")
        server.start()
        sender.daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: sender.replication["set_aside"] == 6 - quota, "the round")
        assert values(server) == list(range(quota))
    assert sender.daemon.log.count("has been accepted") == 5
