"""An aggregator that starts on a large store prepares the dashboard's answers by itself."""

from tests.support.harness import wait_for
from tests.support.results import result


def test_a_large_store_is_prepared_after_a_start(start_daemon, tmp_path):
    flags = ["aggregator", "--data", tmp_path / "store", "--listen", "127.0.0.1:0"]
    first = start_daemon(*flags)
    metrics = {f"m{number}": 1 for number in range(200)}
    first.load([result(1, metrics, name=f"k{number}") for number in range(500)])
    hosts = first.get("hosts")
    first.stop()
    assert "prepared" not in first.log
    second = start_daemon(*flags)
    wait_for(lambda: "prepared 6 of the dashboard's 6 answers" in second.log, "the warm-up")
    assert second.get("hosts") == hosts
