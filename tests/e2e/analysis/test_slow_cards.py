"""Slow GPUs are named from one night's results. tests/bench/slow_cards.py measures the rates."""

import random

import pytest

from tests.support.cards import good_speeds, night_of
from tests.support.results import heartbeat, nights
from tests.support.watcher import watcher_fixture  # noqa: F401


def named(server):
    return {
        device["id"]: finding["text"]
        for host in server.get("health")["hosts"]
        for device in host["devices"]
        for finding in device["findings"]
    }


@pytest.mark.both_stores
def test_each_yardstick_names_its_card(aggregator):
    rng = random.Random(1)
    fleet = good_speeds(16, rng)
    fleet[3], fleet[9] = 0.9, [0.85, 0.85, 1, 1, 1, 1, 1, 1]
    halves = [speed * (0.9 if card % 2 else 1) for card, speed in enumerate(good_speeds(8, rng))]
    fast_host = [1.07] * 3 + [0.97] + [1] * 12
    records = [
        *night_of(fleet, rng, fleet="fleet"),
        *night_of(halves, rng, fleet="halves", peak=True),
        *night_of(fast_host, rng, fleet="host", per_host=4),
    ]
    for age, speed in enumerate([0.9, 1, 1, 1, 1]):
        records += night_of([speed], rng, fleet="lone", days_ago=age, commit="c1")
    aggregator.load(records)
    found = named(aggregator)
    slow_half = [f"GPU-halves-{card}" for card in (1, 3, 5, 7)]
    assert set(found) == {"GPU-fleet-3", "GPU-fleet-9", "GPU-host-3", "GPU-lone-0", *slow_half}
    assert found["GPU-fleet-3"].endswith("15 other cards of its model, in 8 of 8 series of health")
    assert "in 2 of 8 series" in found["GPU-fleet-9"]
    assert all("rated peak" in found[card] for card in slow_half)
    assert "its 3 siblings" in found["GPU-host-3"]
    assert "slower than its own past" in found["GPU-lone-0"]


def test_what_is_no_fault_of_a_card_names_none(aggregator):
    rng = random.Random(2)
    records = [*night_of(good_speeds(32, rng), rng, fleet="noisy", noise=0.1)]
    for fleet, last, more in [
        ("commit", 1, {"commit": "c2"}),
        ("capped", 1, {"commit": "c1", "run": {"environment": {"power_limit_w": "400"}}}),
        ("tainted", 1, {"commit": "c1", "conditions": {"tainted": True}}),
        ("shared", 8, {"commit": "c1"}),
    ]:
        for age in range(1, 5):
            records += night_of([1] * 8, rng, fleet=fleet, days_ago=age, commit="c1")
        records += night_of([0.7] * last, rng, fleet=fleet, **more)
    for age, speed in enumerate([0.7, 1, 1, 1, 1]):
        records += night_of([speed], rng, fleet="unversioned", days_ago=age)
    aggregator.load(records)
    assert named(aggregator) == {}
    assert aggregator.get("health", host="shared-000")["verdict"] == "healthy"


def test_a_slow_card_alerts_once_and_clears(watcher):
    server, rng = watcher.start(), random.Random(3)
    server.load(night_of([1, 1, 0.7, 0.7, 1, 1, 1, 1], rng, days_ago=1))
    alerts = watcher.await_sent(2)
    assert [(a["kind"], a["host"], a["device"], a["check"], a["action"]) for a in alerts] == [
        ("health", "a-000", f"GPU-a-{card}", "bandwidth", "inspect") for card in (2, 3)
    ]
    assert "GPU-a-2 on a-000 is degraded. It is 30% slower" in alerts[0]["text"]
    watcher.command("mute", "--where", "device=GPU-a-2", "--until", "1d")
    assert [bool(alert["muted"]) for alert in watcher.listed("health")] == [True, False]
    heartbeat(server, "a-000", devices=[{"id": f"GPU-a-{card}"} for card in (0, 1, 2, 99)])
    assert set(named(server)) == {"GPU-a-2"}
    server.load(night_of([1] * 3, rng))
    assert named(server) == {}
    assert len(watcher.settled()) == 2


@pytest.mark.parametrize("reason, cause", [("xid", "device"), ("other_process", "unknown")])
def test_a_fault_during_a_run_explains_the_step_after_it(aggregator, reason, cause):
    records = nights(30, {8: 1.3}, hosts=("a",))
    records[-8]["conditions"] = {"tainted": True, "taint_reasons": [reason]}
    aggregator.load(records)
    [incident] = aggregator.get("incidents")["incidents"]
    assert incident["cause"] == cause
    assert ("after a run in which it had an Xid" in str(incident)) == (reason == "xid")


@pytest.mark.parametrize("reason, cause", [("ecc", "device"), ("hw_thermal", "throttling")])
def test_a_stretch_of_taints_has_the_cause_that_tainted_it(aggregator, reason, cause):
    records = nights(30, {}, hosts=("a",))
    for record in records[-6:]:
        record["conditions"] = {"tainted": True, "taint_reasons": [reason]}
    aggregator.load(records)
    [incident] = aggregator.get("incidents")["incidents"]
    assert incident["cause"] == cause
    assert f"tainted results in 6 of 6 runs, most recently for {reason}" in str(incident)


def test_a_night_that_good_cards_miss_clears_no_slow_one(aggregator):
    rng = random.Random(5)
    speeds = [0.88, 0.88, *good_speeds(6, rng, spread=0.005)]
    aggregator.load(night_of(speeds, rng, per_host=2, days_ago=1, commit="c1"))
    assert set(named(aggregator)) == {"GPU-a-0", "GPU-a-1"}
    aggregator.load(night_of(speeds[:4], rng, per_host=2, commit="c2"))
    assert set(named(aggregator)) == {"GPU-a-0", "GPU-a-1"}
    aggregator.load(night_of([1], rng, per_host=2, days_ago=-0.0005, commit="c2"))
    assert set(named(aggregator)) == {"GPU-a-1"}
