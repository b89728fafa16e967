"""Times the way from ingest to a webhook for a wide fleet in ClickHouse.

A host has 2,000 cases, so the default of 1,010 hosts is past the 2,000,000 that one question may
touch. To keep it to minutes, most hosts send one night, and a few also the nights before, which
hold a regression. One GPU breaks a budget that holds for the whole fleet, first on one host and
then on a second. Exits with 1 if one of these alerts does not come, or if benchd says that it
cannot check for some kind. Run it at two sizes to see how the costs grow.
"""

import argparse
import json
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.bench import wide_workload as workload
from tests.bench.common import require
from tests.bench.scaling import cpu_seconds
from tests.bench.wide_fleet import measured, send, send_heartbeats
from tests.bench.wide_workload import HOST_RECORDS, SUITES, Fleet
from tests.support.clickhouse import Server
from tests.support.harness import Daemon, wait_for
from tests.support.receiver import Receiver

HOSTS_WITH_HISTORY, NIGHTS = 8, 12
ROWS_A_MARK = 1024
BUDGET_US = 2000  # far above each latency of the workload
Alert = dict[str, Any]


class Trial:
    def __init__(self, folder: Path, clickhouse: Server, receiver: Receiver) -> None:
        self.clickhouse, self.receiver, self.config = clickhouse, receiver, folder / "benchd.yaml"
        self.config.write_text("{}")
        flags = ["aggregator", "--data", folder / "data", "--listen", "127.0.0.1:0"]
        flags += ["--config", self.config, "--clickhouse", clickhouse.url]
        self.server = Daemon(folder / "aggregator.log", flags)

    def clickhouse_cost(self) -> tuple[float, int]:
        """Its CPU seconds and the rows that its indexes have let through."""
        sql = "SELECT sum(value) FROM system.events WHERE event = 'SelectedMarks'"
        marks = int(self.clickhouse.sql(sql)[0][0])
        return cpu_seconds({self.clickhouse.process.pid}, 0), marks * ROWS_A_MARK

    @contextmanager
    def step(self, what: str) -> Iterator[None]:
        cpu_before, rows_before = self.clickhouse_cost()
        with measured(self.server) as cost:
            yield
        cpu, rows = self.clickhouse_cost()
        print(
            f"{what:36}{cost.seconds:8.1f}{cost.cpu_seconds:12.1f}{cost.private_mb:12.0f}"
            f"{cpu - cpu_before:16.1f}{(rows - rows_before) / 1e6:16.1f}",
            flush=True,
        )

    def load(self, fleet: Fleet) -> None:
        nights = [(h, n) for n in range(fleet.nights - 1) for h in range(HOSTS_WITH_HISTORY)]
        nights += [(host, fleet.nights - 1) for host in range(fleet.hosts)]
        jobs = ((host, night, suite) for host, night in nights for suite in range(len(SUITES)))
        with self.step(f"Ingest of {len(nights) * HOST_RECORDS:,} records"):
            send(self.server, (("batches", fleet.runs(*job)) for job in jobs))
        stored = self.server.get("status")["store"]["records"]
        require(stored == len(nights) * HOST_RECORDS, f"{stored} records are stored")
        send_heartbeats(self.server, fleet)

    def add_webhook(self) -> None:
        """By a reload, since a start would also prepare the dashboard's answers."""
        webhooks = {"log": {"url": self.receiver.url + "log", "format": "json"}}
        rules = [{"metric": "latency", "budget": f"{BUDGET_US} us"}]
        alerts = {"interval": "1s", "webhooks": webhooks}
        self.config.write_text(json.dumps({"alerts": alerts, "rules": rules}))
        self.server.process.send_signal(signal.SIGHUP)

    def break_budget(self, host: int) -> Callable[[Alert], bool]:
        name = workload.host_name(host)
        labels = workload.case_labels(SUITES[0], 0)
        labels |= {"host": name, "device": workload.device_id(host, 0)}
        metrics = {"latency": {"value": 2 * BUDGET_US, "unit": "us"}}
        self.server.load([labels | {"date": workload.iso(now_ms()), "metrics": metrics}])
        return lambda alert: (alert["kind"], alert.get("host")) == ("budget", name)

    def await_alert(self, is_sought: Callable[[Alert], bool]) -> None:
        def has_come() -> bool:
            alerts = [a for message in self.receiver.messages("log") for a in message["alerts"]]
            failures = [alert["text"] for alert in alerts if alert["kind"] == "detection"]
            require(not failures, "; ".join(failures))
            return any(map(is_sought, alerts))

        wait_for(has_come, "an alert", timeout=3600, pause=0.2)

    def run(self, fleet: Fleet) -> None:
        self.load(fleet)
        first_budget = self.break_budget(fleet.hosts - 1)
        with self.step("The first search, up to its alerts"):
            self.add_webhook()
            self.await_alert(first_budget)
            self.await_alert(lambda alert: alert.get("commit_after") == fleet.regressed_commit)
        with self.step("From one more result to its alert"):
            self.await_alert(self.break_budget(fleet.hosts - 2))


def now_ms() -> int:
    return int(time.time() * 1000)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1010)
    args = parser.parse_args()
    if args.hosts < 2 * HOSTS_WITH_HISTORY:
        parser.error(f"give at least {2 * HOSTS_WITH_HISTORY} hosts")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no daemon is left behind
    print(f"{args.hosts} hosts, {args.hosts * HOST_RECORDS:,} cases")
    print(f"{'':36}{'s':>8}  benchd CPU  private MB  ClickHouse CPU  million rows read")
    with tempfile.TemporaryDirectory() as scratch, Receiver() as receiver:
        clickhouse = Server(Path(scratch) / "clickhouse").start()
        trial = Trial(Path(scratch), clickhouse, receiver)
        try:
            trial.server.start()
            trial.run(Fleet(args.hosts, NIGHTS, now_ms()))
        finally:
            trial.server.kill()
            clickhouse.kill()
    return 0


if __name__ == "__main__":
    sys.exit(main())
