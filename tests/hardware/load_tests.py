"""The rows for the load tests of benchd-kernels, and for `benchd health`."""

from __future__ import annotations

import json
import re
import statistics
import sys
import time
from typing import Any

import cublas
from machine import Machine
from report import FAILED, UNCHECKED, Report, spell

# What cuBLAS reaches in bf16 on these cards before the power limit slows them.
CUBLAS_GFLOPS, FULL_HOPPER = 790_000, r"H100 (80GB HBM3|SXM)|H200$"
HEALTH_LIMIT_S, PATTERN_LIMIT_S = 60, 5


def outcome(record: Any) -> str:
    found = record.get("outcome", {})
    return ": ".join(found[key] for key in ("status", "reason") if key in found) or "ok"


class LoadTests:
    """`only` keeps every test to the one GPU. Otherwise the links and `benchd health` take all."""

    def __init__(self, machine: Machine, report: Report, gpu: Any, only: bool) -> None:
        self.machine, self.report, self.gpu = machine, report, gpu
        self.env = {**machine.env, **({"CUDA_VISIBLE_DEVICES": gpu["id"]} if only else {})}
        self.has_targets = bool(re.search(FULL_HOPPER, gpu["model"])) and "parent" not in gpu

    def check(self, seconds: float) -> None:
        with self.machine.start("cuda-devices", "benchd-kernels", "--list-devices") as listing:
            if "  CUDA " not in listing.output(1):
                return self.report.add(UNCHECKED, "load tests", "CUDA shows no GPU", "all ok")
        sustain = f"--load-time={round(seconds * 1000)}ms"
        tests = "--load-test=memory-bandwidth,memory-pattern,tensor-cores"
        for flags in [tests, sustain, "--device", self.gpu["id"]], ["--load-test=link"]:
            with self.machine.start(
                "load-tests", "benchd-kernels", *flags, limit_s=seconds + 60, env=self.env
            ) as tests_run:
                lines = tests_run.output(1).splitlines()
                if not lines:
                    raise RuntimeError(f"benchd-kernels gave no record: {tests_run.complaint()}")
            for record in map(json.loads, lines):
                self.check_record(record)
                if record["name"] == "tensor-cores" and outcome(record) == "ok":
                    self.check_beside_cublas(record["metrics"]["gflops"], seconds)
        self.check_health(sustain, seconds + 70)

    def check_record(self, record: Any) -> None:
        name, got = record["name"], outcome(record)
        check = f"link {record['from'][:12]} to {record['to'][:12]}" if name == "link" else name
        if got != "ok":
            # Here a kernel that cannot prove itself is the very thing to find.
            is_absent = got.startswith("skipped") and not re.search("self-check|not load", got)
            return self.report.add(UNCHECKED if is_absent else FAILED, check, got, "ok")
        metrics = record["metrics"]
        if name == "link":
            self.report.judge(metrics["bandwidth"] > 0, check, metrics["bandwidth"], "GB/s, right")
        elif name == "memory-bandwidth":
            own, drivers = metrics["bandwidth"], metrics["driver_bandwidth"]
            peak = record.get("targets", {}).get("bandwidth", {}).get("value")
            if peak:
                self.report.judge(own <= peak, f"{name} peak", own, f"at most {spell(peak)} GB/s")
            self.judge_target(own >= 0.95 * drivers, name, own, f"95% of {spell(drivers)} GB/s")
        elif name == "memory-pattern":
            [one] = record["passes"]
            took = one["device_time_us"] / 1e6
            got = f"{spell(one['tested_bytes'] / 2**30)} GiB in {spell(took)} s"
            self.judge_target(took <= PATTERN_LIMIT_S, name, got, f"at most {PATTERN_LIMIT_S} s")
        else:
            refused = record["run"]["environment"].get("kernel_refused")
            self.report.judge(
                not refused, f"{name} kernel", refused or record["variant"], "its best"
            )
            expected = f"75% of {CUBLAS_GFLOPS} GFLOP/s"
            self.judge_target(
                metrics["gflops"] >= 0.75 * CUBLAS_GFLOPS, name, metrics["gflops"], expected
            )

    def check_beside_cublas(self, own: float, seconds: float) -> None:
        check, words = "tensor-cores beside cuBLAS", (sys.executable, "-E", "-B", cublas.__file__)
        env = {**self.env, "CUDA_VISIBLE_DEVICES": self.gpu["id"]}
        with self.machine.start("cublas", *words, seconds, limit_s=seconds + 60, env=env) as peer:
            rates = json.loads(peer.output(1) or "[]")
            if not rates:
                return self.report.add(UNCHECKED, check, own, f"cuBLAS: {peer.complaint()}")
        sustained = statistics.median(rates[len(rates) // 2 :])
        expected = f"75% of {max(rates):.0f} GFLOP/s, its best; it sustains {sustained:.0f}"
        self.judge_target(own >= 0.75 * max(rates), check, own, expected)

    def judge_target(self, is_met: bool, check: str, got: object, expected: str) -> None:
        if self.has_targets:
            self.report.judge(is_met, check, got, expected)
        else:
            self.report.add(UNCHECKED, check, got, "a target, which only H100 and H200 have")

    def check_health(self, sustain: str, limit_s: float) -> None:
        words = "benchd", "health", "--json", sustain, "--sysfs", self.machine.sysfs
        start = time.monotonic()
        with self.machine.start("health", *words, limit_s=limit_s, env=self.env) as health:
            answer = json.loads(health.output(1, 3))
        took, limit = time.monotonic() - start, f"at most {HEALTH_LIMIT_S} s"
        self.report.judge(took <= HEALTH_LIMIT_S, "benchd health time", took, limit)
        found = [item["text"] for device in answer["devices"] for item in device["findings"]]
        got = "; ".join([answer["verdict"], *found])
        self.report.judge(answer["verdict"] == "healthy", "benchd health", got, "healthy")
        for device in answer["devices"]:
            if device["id"] == self.gpu["id"]:
                missed = {"memory", "compute"} & set(device["not_checked"])
                self.report.judge(not missed, "benchd health leaves out", missed, "none")
