"""An aggregator that is killed, frozen or slow loses no alert, and repeats only what it must."""

import json
import signal

import pytest

from tests.support.clickhouse import SHORTEN_LEASE, Proxy
from tests.support.harness import wait_for
from tests.support.results import ago, heartbeat
from tests.support.watcher import failing, watcher_fixture  # noqa: F401


@pytest.fixture
def join(databases, watcher, start_daemon, tmp_path):
    """Starts one of several aggregators on a database, which the watcher then talks to."""

    def start(name, server=databases.server):
        flags = ["--data", tmp_path / name, "--listen", "127.0.0.1:0", "--config", watcher.config]
        url = f"{server.url}/{databases.name()}"
        watcher.daemon = start_daemon("aggregator", *flags, "--clickhouse", url)
        return watcher.daemon

    watcher.configure()
    return start


def post_without_a_reply(watcher):
    """The receiver has taken the alerts of "a" and "b", and the daemon knows only of the first."""
    heartbeat(watcher.daemon, "a", failing())
    watcher.await_sent(1)
    wait_for(lambda: not watcher.daemon.get("webhooks")["webhooks"][0]["waiting"], "the note")
    watcher.receiver.may_answer.clear()
    heartbeat(watcher.daemon, "b", failing())
    watcher.await_sent(2)


def take_over(watcher, databases):
    watcher.receiver.may_answer.set()
    databases.sql(SHORTEN_LEASE)
    watcher.daemon.load([{"date": ago(), "x": 1}])


def check_one_repeat(watcher):
    watcher.await_sent(3)
    heartbeat(watcher.daemon, "c", failing())
    watcher.await_sent(4)
    sent = watcher.settled()
    assert [alert["host"] for alert in sent] == ["a", "b", "b", "c"]
    assert sent[1] == sent[2] and len({alert["delivery_id"] for alert in sent}) == 3


def test_a_kill_before_the_reply_is_noted_repeats_one_message_with_the_same_ids(watcher):
    server = watcher.start()
    post_without_a_reply(watcher)
    server.kill()
    watcher.receiver.may_answer.set()
    server.start()
    check_one_repeat(watcher)


def test_a_daemon_that_is_stopped_waits_for_the_reply_and_repeats_nothing(watcher):
    server = watcher.start()
    post_without_a_reply(watcher)
    server.process.terminate()
    wait_for(lambda: "stopping" in server.log, "the daemon to see the signal")
    watcher.receiver.may_answer.set()
    server.stop()
    server.start()
    assert [alert["host"] for alert in watcher.settled()] == ["a", "b"]


@pytest.mark.once
def test_the_aggregator_that_takes_over_from_a_killed_one_does_the_same(databases, watcher, join):
    first = join("first")
    post_without_a_reply(watcher)
    first.kill()
    join("second")
    take_over(watcher, databases)
    check_one_repeat(watcher)


@pytest.mark.once
def test_one_that_wakes_after_another_took_over_causes_no_more_repeats(databases, watcher, join):
    first = join("first")
    post_without_a_reply(watcher)
    first.process.send_signal(signal.SIGSTOP)
    try:
        second = join("second")
        take_over(watcher, databases)
        check_one_repeat(watcher)
        wait_for(lambda: not second.get("webhooks")["webhooks"][0]["waiting"], "the note")
    finally:
        first.process.terminate()
        first.process.send_signal(signal.SIGCONT)
    first.stop()
    assert [alert["host"] for alert in watcher.settled()] == ["a", "b", "b", "c"]


@pytest.mark.once
def test_the_lease_is_renewed_during_a_long_search(databases, watcher, join):
    """Or two aggregators of a wide fleet would take it from each other, and neither would send."""

    def last_grant():
        notes = databases.sql("SELECT note FROM notes WHERE topic = 'lease-alerts'")
        return max(json.loads(note)["grant"] for [note] in notes)

    with Proxy(databases.server.url) as proxy:
        proxy.holds = lambda statement: "`labels.value`[indexOf" in statement
        aggregator = join("first", proxy)
        assert proxy.is_holding.wait(30)
        before = last_grant()
        wait_for(lambda: last_grant() > before, "a renewal", timeout=20)
        proxy.go.set()
        assert watcher.settled() == []
        aggregator.stop()
