"""On the way to an alert, no query reads the cases or the runs of a whole wide fleet."""

from collections import Counter

import pytest
import yaml

from tests.support.clickhouse import Proxy
from tests.support.results import ago
from tests.support.watcher import watcher_fixture  # noqa: F401

HOSTS = [f"gpu-{number:02}" for number in range(12)]
FILLERS = {f"m{number}": 1 for number in range(199)}


def run_of(host, gpu, cases):
    """The first GPU of each host is over the budget."""
    labels = {"host": host, "device": f"{host}-{gpu}", "suite": "gemm", "date": ago(hours=1)}
    return [
        {**labels, "name": f"k{case}", "run": {} if gpu % 2 else {"id": f"{host}-{gpu}"}}
        | {"metrics": {"latency": 9 if (gpu, case) == (0, 0) else 1, **FILLERS}}
        for case in range(cases)
    ]


@pytest.mark.once
def test_budgets_and_counts_are_read_some_hosts_at_a_time(databases, watcher, start_daemon):
    # 200 series a case: the first host is too much for one share, and the others share one.
    cases = {host: 22 if host == HOSTS[0] else 1 for host in HOSTS}
    records = [r for host in HOSTS for gpu in range(8) for r in run_of(host, gpu, cases[host])]
    watcher.configure()
    config = yaml.safe_load(watcher.config.read_text())
    config["rules"] = [{"match": {"suite": "gemm"}, "metric": "latency", "budget": "<= 5"}]
    watcher.config.write_text(yaml.safe_dump(config))
    flags = ["aggregator", "--data", watcher.data, "--listen", "127.0.0.1:0", "--clickhouse"]
    loader = start_daemon(*flags, databases.url())
    loader.load(records)
    loader.stop()

    with Proxy(databases.server.url) as proxy:
        url = f"{proxy.url}/{databases.name()}"
        server = start_daemon(*flags, url, "--config", watcher.config)
        broken = [(alert["device"], alert["run"]) for alert in watcher.await_sent(len(HOSTS))]
        assert sorted(broken) == [(f"{host}-0", f"{host}-0") for host in HOSTS]
        statements = list(proxy.statements)
        counts = {host["host"]: host["records"] for host in server.get("hosts")["hosts"]}
        assert counts == Counter(record["host"] for record in records)
        proxy.statements.clear()
        server.get("compare", where=f"host={HOSTS[1]}")
        assert all("host IN" in sql for sql in proxy.statements if "`labels.value`[" in sql)
        server.stop()

    shares = [sql for sql in statements if "case_id %" in sql]
    budgets = [sql for sql in statements if "has(`metrics.name`" in sql]
    assert len(shares) == 3 and len(budgets) == 2
    assert all("host IN" in sql for sql in shares + budgets)
    runs = Counter(
        " AND run IN (SELECT text" in sql for sql in statements if "wanted_origin" in sql
    )
    assert runs[True] >= 2 and runs[False] <= 1  # that of a page of the journal has few batches
