"""Has 20 clients ask about a wide fleet at once, while telemetry arrives.

They ask for the dashboard's Overview and Fleet, for health, and for the whole fleet's comparison
and summary. Prints the times of the answers, the daemon's private memory, and the longest wait for
an acknowledgement. Exits with 1 if a route fails, or if two clients get different comparisons.
"""

import argparse
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from tests.bench.common import require
from tests.bench.wide_fleet import loaded, measured, print_size
from tests.bench.wide_workload import Fleet
from tests.support.harness import OPENER, Daemon

CLIENTS = 20
# What the dashboard's Overview, Fleet and Health ask. "branches" and "of-branch" are for a fleet
# that also has results of pull requests.
OPEN_INCIDENTS = "incidents?status=open&order=priority&limit=1000"
OF_PAGES = {
    "facets": "facets?keys=branch,hardware,mode,quantization",
    "overview": "overview?limit=50",
    "branches": "overview/branches",
    "graph": "overview/performance",
    "changes": "overview/changes",
    "incidents": OPEN_INCIDENTS,
    "of-branch": f"{OPEN_INCIDENTS}&where=branch=&where=branch=main",
    "notes": "curation?action=annotate",
    "mutes": "mutes",
    "hosts": "hosts",
    "alerts": "alerts?kind=failing,health,budget,overdue&limit=100000",
    "stragglers": "stragglers",
    "health": "health",
    "fabric": "fabric",
}
QUESTIONS = OF_PAGES | {"compare": "compare", "summary": "summary"}
OF_RESULTS_ALONE = ["facets", "graph", "changes", "compare", "summary"]


@dataclass
class Answer:
    name: str
    seconds: float
    body: bytes


def ask(server: Daemon, name: str) -> Answer:
    """Waits longer than a test would, since large questions take turns."""
    started = time.monotonic()
    with OPENER.open(f"{server.url}/api/v1/{QUESTIONS[name]}", timeout=3600) as response:
        body = response.read()
    return Answer(name, time.monotonic() - started, body)


def acknowledgement_waits(
    server: Daemon, fleet: Fleet, asked: list[Future[Answer]]
) -> Iterator[float]:
    host = 0
    while not all(one.done() for one in asked):
        body = replace(fleet, end_ms=int(time.time() * 1000)).telemetry(host % fleet.hosts, 1)
        started = time.monotonic()
        require(server.request("batches", body).status == 200, "a batch was refused")
        yield time.monotonic() - started
        host += 1
        time.sleep(0.1)


def ask_at_once(server: Daemon, fleet: Fleet, names: list[str]) -> None:
    with measured(server) as cost, ThreadPoolExecutor(CLIENTS) as pool:
        asked = [pool.submit(ask, server, names[i % len(names)]) for i in range(CLIENTS)]
        waits = list(acknowledgement_waits(server, fleet, asked))
    answers = [one.result() for one in asked]
    for name in names:
        own = [answer for answer in answers if answer.name == name]
        same = name not in OF_RESULTS_ALONE or len({answer.body for answer in own}) == 1
        require(same, f"the answers to {name} differ")
        print(f"  {name:14}" + "".join(f"{1000 * answer.seconds:10.0f} ms" for answer in own))
    print(
        f"  {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s, {cost.private_mb:.0f} MB private; "
        f"the longest of {len(waits)} acknowledgements took {max(waits, default=0):.2f} s",
        flush=True,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1250)
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--data", type=Path, help="as for wide_fleet.py; it gains some telemetry")
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=list(QUESTIONS))
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no daemon is left behind
    with tempfile.TemporaryDirectory() as scratch:
        with loaded(args.data or Path(scratch), args.hosts, args.nights, 30) as (server, fleet):
            print_size(server)
            for number in range(args.rounds):
                print(f"{CLIENTS} clients, round {number + 1}")
                ask_at_once(server, fleet, args.questions)
    return 0


if __name__ == "__main__":
    sys.exit(main())
