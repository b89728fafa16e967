"""Times what the dashboard's Overview, Fleet and Health ask of a wide fleet, one request at a time.

The daemon starts on the loaded store, and prepares its answers. Each request is then made twice,
and again straight after one more run of a host, before the daemon has followed that. The whole
fleet's comparison and summary come last. Exits with 1 if a route fails, if a repeated answer about
results differs, or if the counts of records miss the new runs.
"""

import argparse
import json
import signal
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tests.bench.common import require
from tests.bench.wide_crowd import OF_PAGES, OF_RESULTS_ALONE, QUESTIONS, ask
from tests.bench.wide_fleet import Cost, loaded, measured, print_size
from tests.bench.wide_workload import GPUS, MINUTE_MS, REGRESSED_SUITE, SUITE_CASES, SUITES, Fleet
from tests.support.harness import Daemon

WARMED_UP = "of the dashboard's"  # in the log
LEAST_WARMED_SERIES = 100_000
QUIET_SECONDS = 5  # two rounds of the daemon's worker


def timed(server: Daemon, name: str) -> tuple[Cost, bytes]:
    with measured(server) as cost:
        answer = ask(server, name)
    cost.seconds = answer.seconds
    return cost, answer.body


def columns(cost: Cost) -> str:
    return f"{1000 * cost.seconds:10.0f}{1000 * cost.cpu_seconds:8.0f}"


def counted_records(server: Daemon) -> list[int]:
    hosts = json.loads(ask(server, "hosts").body)["hosts"]
    facets = json.loads(ask(server, "facets").body)
    return [sum(host["records"] for host in hosts), facets["records"]]


def send_one_run(server: Daemon, fleet: Fleet, name: str) -> None:
    """The first that the store lacks of the next night, which moves the ranges of days on. For
    incidents it is a repeat of the suite with the regression, which changes the largest of them."""
    stored = server.get("status")["store"]["records"]
    later = replace(fleet, end_ms=fleet.end_ms + 90 * MINUTE_MS)
    for host in range(fleet.hosts):
        if QUESTIONS[name].startswith("incidents"):
            body = later.runs(host, fleet.nights - 1, SUITES.index(REGRESSED_SUITE))
        else:
            body = fleet.runs(host, fleet.nights, 0)
        require(server.request("batches", body).status == 200, "a run was refused")
        if server.get("status")["store"]["records"] > stored:
            return
    require(False, "the store has those runs already")


def time_warm_up(server: Daemon, log_start: int) -> None:
    if server.get("status")["store"]["series"] < LEAST_WARMED_SERIES:
        return
    with measured(server) as cost:
        while WARMED_UP not in server.log[log_start:]:
            require(server.process.poll() is None, "the daemon has ended")
            time.sleep(0.2)
    print(
        f"The warm-up took {cost.seconds:.0f} s, {cost.cpu_seconds:.0f} CPU s "
        f"and {cost.private_mb:.0f} MB of private memory"
    )


def time_questions(server: Daemon, fleet: Fleet, names: list[str]) -> None:
    print(
        f"{'':12}{'first ms':>10}{'CPU':>8}{'again ms':>10}{'CPU':>8}{'KB':>8}"
        f"{'a run later':>14}{'CPU':>8}"
    )
    for name in names:
        (first, body), (again, same) = timed(server, name), timed(server, name)
        require(name not in OF_RESULTS_ALONE or body == same, f"the answers to {name} differ")
        line = f"{name:12}{columns(first)}{columns(again)}{len(body) / 1000:8.0f}"
        if name in OF_PAGES:
            expected = [count + GPUS * SUITE_CASES for count in counted_records(server)]
            send_one_run(server, fleet, name)
            line += f"    {columns(timed(server, name)[0])}"
            require(counted_records(server) == expected, "the new run is not counted")
            time.sleep(QUIET_SECONDS)
        print(line, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1250)
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--minutes", type=int, default=30, help="of telemetry")
    parser.add_argument("--data", type=Path, help="as for wide_fleet.py; it gains some runs")
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=list(QUESTIONS))
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no daemon is left behind
    with tempfile.TemporaryDirectory() as scratch:
        store = (args.data or Path(scratch), args.hosts, args.nights, args.minutes)
        with loaded(*store) as (server, _):
            print_size(server)
        log_start = len(server.log)
        with loaded(*store) as (server, fleet):
            time_warm_up(server, log_start)
            time_questions(server, fleet, args.questions)
    return 0


if __name__ == "__main__":
    sys.exit(main())
