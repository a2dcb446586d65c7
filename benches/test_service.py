"""Tests of the service section: its load against scripted servers, and a short run on each collector.

The arguments are the library and the built load. Without `dotnet` the short runs are left out.
"""

import json
import os
import shutil
import sys
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Callable, Optional
from urllib.parse import parse_qs, urlsplit

from runner.peers import Builder, Command
from runner.results import Figures, Outcome
from runner.service import apply_load, collector_of, run_service
from runner.workloads import ORDER_BYTES, Service

LIBRARY, LOAD = (Path(word).absolute() for word in sys.argv[1:3])
Order = dict[str, object]
Script = Callable[[int, list[Order]], Optional[list[Order]]]


def order(key: int, version: int) -> Order:
    return {"Id": key, "Version": version, "Customer": "a", "Seal": (key * 31 + version) * 31 + ord("a")}


def figures(outcome: Outcome) -> Figures:
    assert isinstance(outcome, dict), outcome
    return outcome


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # the load opens all its connections at once


def load_on(script: Script, window_s: float = 0.1) -> Outcome:
    """`script` gets a request's number and right answer, and gives None for an error. The warm-up is 20."""
    lock, requests = threading.Lock(), []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            query = parse_qs(urlsplit(self.path).query)
            keys = f"{query['read'][0]},{query['replace'][0]}".split(",")
            with lock:
                requests.append(self.path)
                answer = script(len(requests) - 1, [order(int(key), len(requests)) for key in keys])
            body = json.dumps(answer)
            head = f"HTTP/1.1 {200 if answer else 500} \r\nContent-Length: {len(body)}\r\n\r\n"
            self.close_connection = not answer
            self.wfile.write((head + body).encode())

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            return apply_load(LOAD, server.server_port, Service(100_000, 200, 0.1, window_s), 60)
        finally:
            server.shutdown()


class Load(unittest.TestCase):
    def test_a_stall_delays_every_request_that_falls_due_in_it(self) -> None:
        def stall(number: int, orders: list[Order]) -> list[Order]:
            time.sleep(1 if number == 20 else 0)
            return orders

        # The stall covers the window, and most of its requests find no free connection until it is over.
        found = figures(load_on(stall, window_s=1))
        self.assertEqual(found["failed"], 0)
        self.assertGreater(found["p50_ms"], 450)
        self.assertGreater(found["max_ms"], 950)

    def test_a_backlog_from_the_warm_up_stays_out_of_the_window(self) -> None:
        def stall(number: int, orders: list[Order]) -> list[Order]:
            time.sleep(1.2 if number == 19 else 0)
            return orders

        self.assertLess(figures(load_on(stall))["p50_ms"], 800)

    def test_errors_count_only_after_the_warm_up(self) -> None:
        def refuse(number: int, orders: list[Order]) -> Optional[list[Order]]:
            return None if number in (5, 19, 20, 25, 39) else orders

        self.assertEqual(figures(load_on(refuse))["failed"], 3)

    def test_one_wrong_answer_spoils_the_run(self) -> None:
        faults: dict[str, Callable[[list[Order]], list[Order]]] = {
            "damaged": lambda orders: [*orders[:-1], {**orders[-1], "Customer": "b"}],
            "swapped": lambda orders: orders[::-1],
            "not replaced": lambda orders: [*orders[:-1], order(int(str(orders[-1]["Id"])), 0)],
            "too few": lambda orders: orders[:-1],
            "too many": lambda orders: [*orders, orders[0]],
        }
        for name in faults:

            def spoil(number: int, orders: list[Order], name: str = name) -> list[Order]:
                return faults[name](orders) if number == 30 else orders

            with self.subTest(name):
                self.assertEqual(load_on(spoil), "WRONG-ANSWER")


@unittest.skipUnless(shutil.which("dotnet") or os.environ.get("REQUIRE_DOTNET"), "needs the .NET 10 SDK")
class ShortRuns(unittest.TestCase):
    SMALL = Service(entries=1 << 14, rate=200, warm_up_s=0.1, window_s=0.2)
    CLRHEAP = [f"DOTNET_GCPath={LIBRARY}"]
    program: Command

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        os.environ.update(DOTNET_CLI_TELEMETRY_OPTOUT="1", MSBUILDDISABLENODEREUSE="1")
        cls.program = Builder(Path(folder.name), {}).commands("service", ["dotnet"])["dotnet"]

    def outcome(self, given: Command, expected: Command, service: Service) -> Outcome:
        return run_service([*given, *self.program], collector_of(expected, service.limit), LOAD, service, 60)

    def test_each_collector_serves_a_cache_of_the_stated_size(self) -> None:
        runs = [(self.CLRHEAP, self.SMALL.limited()), ([], self.SMALL.limited())]
        if len(os.sched_getaffinity(0)) > 1:  # the runtime has no server GC for one CPU
            runs.append((["DOTNET_gcServer=1"], self.SMALL))
        for variables, service in runs:
            with self.subTest(variables):
                found = figures(self.outcome(variables, variables, service))
                self.assertEqual(found["failed"], 0)
                self.assertAlmostEqual(found["live_mb"] * 2**20 / service.entries / ORDER_BYTES, 1, delta=0.1)

    def test_another_collector_is_refused(self) -> None:
        self.assertEqual(self.outcome([], self.CLRHEAP, self.SMALL._replace(entries=1)), "WRONG-COLLECTOR")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
