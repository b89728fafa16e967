"""Replays simulated fleets night by night into an aggregator, and counts what its webhook is told.

Each planted event that slows something should be one alert. Events that share an incident, such as
two commits in one night, count as one with an alert and one without.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path
from typing import Any

from tests.bench.causes import FLEETS, planted
from tests.bench.simulated import Case, Fleet
from tests.support.harness import Daemon, wait_for
from tests.support.receiver import Receiver
from tests.support.results import ago

MARGIN_NIGHTS = 6


def event_of(fleet: Fleet, changes: list[Any]) -> int | None:
    """The planted event behind most of an incident's changes."""
    by_series = planted(fleet)
    votes: Counter[int | None] = Counter()
    for change in changes:
        labels, night = change["labels"], fleet.night_of(change["t"])
        case = Case(labels["suite"], labels["name"], labels["dtype"])
        near = [(abs(at - night), id(event)) for at, event in by_series[labels["device"], case]]
        votes[min(near)[1] if near and min(near)[0] <= MARGIN_NIGHTS else None] += 1
    return votes.most_common(1)[0][0]


def replay(fleet: Fleet, server: Daemon, receiver: Receiver) -> Counter[int | None]:
    """The alerts for each event, and under None those for no event."""
    nights = defaultdict(list)
    for record in fleet.records():
        nights[record["date"][:10]].append(record)
    alerts: Counter[int | None] = Counter()
    for day, records in nights.items():
        receiver.taken.clear()
        failure = {"date": ago(), "host": day, "suite": "marker", "outcome": {"status": "failed"}}
        server.load([*records, failure])
        wait_for(lambda: receiver.messages("log"), "the night's message", pause=0.01)
        for alert in receiver.messages("log")[0]["alerts"]:
            if alert["kind"] == "incident":
                alerts[event_of(fleet, server.get("changes", incident=alert["id"])["changes"])] += 1
    return alerts


def measure(name: str, seed: int) -> Counter[str]:
    fleet = FLEETS[name](seed)
    fleet.end = date.today()
    fleet.plant_everything()
    with tempfile.TemporaryDirectory() as scratch, Receiver() as receiver:
        hook = {"url": receiver.url + "log", "format": "json", "kinds": ["incident", "failing"]}
        settings = {"interval": "10ms", "max_age": "365d", "webhooks": {"log": hook}}
        (config := Path(scratch) / "benchd.yaml").write_text(json.dumps({"alerts": settings}))
        flags = ["aggregator", "--data", f"{scratch}/data", "--listen", "127.0.0.1:0"]
        server = Daemon(Path(scratch) / "log", [*flags, "--config", config]).start()
        try:
            alerts = replay(fleet, server, receiver)
        finally:
            server.stop()
    visible = {id(event): event for found in planted(fleet).values() for _, event in found}
    events = [key for key, event in visible.items() if max(event.factors.values()) > 1]
    return Counter(
        {
            "events": len(events),
            "with no alert": sum(not alerts[event] for event in events),
            "further alerts": sum(max(alerts[event] - 1, 0) for event in events),
            "alerts for no event": sum(n for event, n in alerts.items() if event not in events),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2025, help="the first")
    parser.add_argument("--fleets", type=int, default=3, help="of each kind")
    args = parser.parse_args()
    for name in FLEETS:
        counts: Counter[str] = Counter()
        for seed in range(args.seed, args.seed + args.fleets):
            counts.update(measure(name, seed))
        print(f"{name}: " + ", ".join(f"{count} {what}" for what, count in counts.items()))


if __name__ == "__main__":
    main()
