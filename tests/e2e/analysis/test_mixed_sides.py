"""A side whose results come from several drivers says so."""

import pytest

from tests.support.harness import benchd
from tests.support.results import result

pytestmark = pytest.mark.both_stores


def measured(day, commit, host, driver):
    run = {"id": f"{day}-{host}", "environment": {"driver": driver, "kernel": "6.8"}}
    return result(day, {"t_us": 100}, commit=commit, branch="main", host=host, run=run)


def test_the_answer_and_the_commands_name_the_drivers_of_a_side(aggregator):
    def mixed(route="compare", **more):
        answer = aggregator.get(route, base="aaa", new="bbb", **more)
        return [answer[side]["mixed"] for side in ("base", "new")]

    def run(*command):
        return benchd(*command, "--server", aggregator.url, "--base", "aaa", "--new", "bbb")

    base = [measured(1, "aaa", "a", "1000.1"), measured(1, "aaa", "b", "580.65")]
    aggregator.load([*base, measured(3, "bbb", "c", "580.65")])
    drivers = [{"key": "driver", "values": ["580.65", "1000.1"]}]
    assert mixed() == mixed("summary") == [drivers, []]
    assert mixed(where="driver=580.65") == [[], []]
    words = "The base side mixes results of driver 580.65, 1000.1. Choose one with --where driver="
    assert words in run("compare").stdout and words in run("query", "summary").stderr

    aggregator.load([measured(2, "aaa", "a", "580.65")])  # only a case's latest run counts
    assert mixed() == [[], []] and "mixes" not in run("compare").stdout
