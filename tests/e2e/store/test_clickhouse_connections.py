"""Connections to ClickHouse that are used again, or given up."""

import contextlib
import select
import socket
import urllib.parse
import uuid
from collections import Counter

import pytest

from tests.support.clickhouse import Proxy
from tests.support.harness import wait_for
from tests.support.points import count, point
from tests.support.replicas import Link


class LateLineEnds(Link):
    """The line end after a form arrives apart from the rest, as may happen in any network."""

    def deliver(self, sink, data):
        cut = len(data) - 2 * data.endswith(b"--\r\n")
        sink.sendall(data[:cut])
        if data[cut:]:
            select.select([sink], [], [], 0.05)
            sink.sendall(data[cut:])


class StrayBytes(Link):
    """The end of an earlier reply comes before every fifth one on a connection."""

    def __init__(self, port):
        self.replies = Counter()
        super().__init__(port)

    def deliver(self, sink, data):
        is_reply = data.startswith(b"HTTP/1.1 ")
        self.replies[sink] += is_reply
        sink.sendall(b"0\r\n\r\n" * (is_reply and self.replies[sink] % 5 == 0) + data)


@pytest.mark.parametrize("faulty_link", [LateLineEnds, StrayBytes])
def test_what_is_left_on_a_connection_fails_no_request(
    faulty_link, databases, start_daemon, tmp_path
):
    port = int(databases.server.url.rpartition(":")[2])
    with contextlib.closing(faulty_link(port)) as link:
        flags = ("--data", tmp_path / "a", "--listen", "127.0.0.1:0")
        url = f"{link.url}/{databases.name()}"
        aggregator = start_daemon("aggregator", *flags, "--clickhouse", url)
        for day in (1, 2):
            aggregator.load([point(f"2026-01-0{day}", day)])
        assert count(aggregator) == 2
        aggregator.stop()


class EndlessRollups(Proxy):
    """The server gets a query that never ends in place of each search for a metric's cases."""

    def __init__(self, url):
        self.word = uuid.uuid4().hex
        super().__init__(url)

    def answer(self, path, headers, body):
        start, _, query = path.partition("&query=")
        if "has(`metrics.name`" in urllib.parse.unquote_plus(query):
            endless = f"SELECT max(sleep(0.05)) AS `{self.word}` FROM system.numbers"
            path = f"{start}&{urllib.parse.urlencode({'query': endless})}"
        return super().answer(path, headers, body)


def test_the_server_ends_the_query_of_a_client_that_hangs_up(databases, start_daemon, tmp_path):
    def running():
        return len(databases.sql(f"SELECT query_id FROM system.processes WHERE {is_endless}"))

    def ask():
        client = socket.create_connection(("127.0.0.1", int(aggregator.url.rpartition(":")[2])))
        client.sendall(b"GET /api/v1/rollups?metric=t HTTP/1.1\r\nHost: localhost\r\n\r\n")
        return client

    with EndlessRollups(databases.server.url) as proxy:
        is_endless = f"query LIKE 'SELECT max(%{proxy.word}%'"
        flags = ("--data", tmp_path / "a", "--listen", "127.0.0.1:0")
        url = f"{proxy.url}/{databases.name()}"
        aggregator = start_daemon("aggregator", *flags, "--clickhouse", url)
        aggregator.load([point("2026-01-01", 1)])
        try:
            with ask():
                with ask():
                    wait_for(lambda: running() == 2, "both queries")
                wait_for(lambda: running() == 1, "the query of the client that left to end")
            wait_for(lambda: running() == 0, "the other to end")
        finally:
            databases.sql(f"KILL QUERY WHERE {is_endless}")
        assert len(aggregator.export()) == 1
        aggregator.stop()
