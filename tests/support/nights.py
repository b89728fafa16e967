"""A real agent and a real repository, with nights that pass when they are told to.

The benchmark is tests/standins/planted.c. Commits change the file `code`, and builds copy it.
"""

import json
import subprocess
from datetime import datetime, timedelta, timezone

from tests.support.harness import BUILD, wait_for
from tests.support.reloading import hang_up
from tests.support.repository import Repository
from tests.support.standins import Clock, Nvidia

PLANTED = BUILD / "standins/planted"


class Project(Repository):
    """Its commits are written in one go, by `push`."""

    def __init__(self, path):
        super().__init__(path)
        self.factors, self.waiting, self.count = {}, [], 0
        self.commit("Begin")
        self.push()

    def commit(self, subject=None, body="", **factors):
        """Multiplies the cases' latencies. None takes a case's factor away."""
        for name, factor in factors.items():
            self.factors[name] = 1 if factor is None else self.factors.get(name, 1) * factor
        self.count += 1
        code = "".join(f"{name} {factor}\n" for name, factor in self.factors.items())
        message = f"{subject or f'Change {self.count}'}\n\n{body}"
        parent = "from refs/heads/trunk^0\n" if self.count > 1 and not self.waiting else ""
        self.waiting.append(
            "commit refs/heads/trunk\n"
            f"committer test <test@example.org> {1772386800 + self.count} +0000\n"
            f"data {len(message.encode())}\n{message}\n{parent}"
            f"M 644 inline code\ndata {len(code)}\n{code}\n"
        )

    def innocent(self, count):
        for _ in range(count):
            self.commit()

    def push(self):
        stream, self.waiting = "".join(self.waiting).encode(), []
        subprocess.run(["git", "fast-import", "--quiet"], cwd=self.path, input=stream, check=True)

    def hash_of(self, subject):
        self.push()
        return self.git("log", "-1", "--format=%H", f"--grep=^{subject}$", "trunk")

    def revert(self, subject, **factors):
        body = f"This reverts commit {self.hash_of(subject)}."
        self.commit(f'Revert "{subject}"', body, **{k: 1 / v for k, v in factors.items()})


class Site:
    """One host with stand-in GPUs. Its nights begin long enough ago to end before today."""

    def __init__(self, folder, project, name="gpu-01", gpus=1, nights=12, cases=("a", "b")):
        folder.mkdir()
        self.folder, self.project, self.name, self.cases = folder, project, name, cases
        self.data, self.suites = folder / "data", folder / "suites"
        self.suites.mkdir()
        (folder / "sys").mkdir()
        self.gpus = Nvidia(folder, count=gpus)
        self.now = datetime.now(timezone.utc) - timedelta(days=nights + 1)
        self.clock = Clock(folder, self.now)
        self.env = {**self.gpus.env, **self.clock.env, "BENCHD_LOCK_DIR": folder / "locks"}
        self.factors, self.agent, self.last_run = {}, None, None
        self.set(noise=0.005)
        self.write()

    def set(self, **factors):
        """What the machine does to every run from now on."""
        self.factors.update(factors)
        draft = self.folder / "machine.new"
        draft.write_text("".join(f"{name} {factor}\n" for name, factor in self.factors.items()))
        draft.replace(self.folder / "machine")

    def runs_of(self, case):
        counter = self.folder / f"machine.{case}.runs"
        return counter.stat().st_size if counter.exists() else 0

    def next_runs(self, case, factors):
        """Factors for the case's next runs alone."""
        lines = [1] * self.runs_of(case) + list(factors)
        (self.folder / f"machine.{case}").write_text("".join(f"{line}\n" for line in lines))

    def write(self, name="gemm", **changes):
        code = "built" if self.project else "/dev/null"
        suite = {
            "name": name,
            "schedule": "every 24h",
            "command": [PLANTED, code, self.folder / "machine"],
            "cases": [{"name": case, "args": [case]} for case in self.cases],
        }
        if self.project:
            suite["source"] = {"git": self.project.path, "build": ["cp", "code", "built"]}
        path = self.suites / f"{name}.json"
        path.write_text(json.dumps({**suite, **changes}, default=str))
        return path

    def flags(self):
        return ["--data", self.data, "--sysfs", self.folder / "sys", "--host", self.name]

    def start(self, start_daemon, *flags):
        """The first night follows at once."""
        flags = ["--suites", self.suites, "--listen", "127.0.0.1:0", *self.flags(), *flags]
        self.agent = start_daemon("agent", *flags, env=self.env)
        self.await_morning()

    def status(self, name="gemm"):
        """The status follows a reload a moment later."""

        def listed():
            return [s for s in self.agent.get("status")["suites"] if s["name"] == name]

        return wait_for(listed, f"{name} in the status")[0]

    def doing(self):
        return self.status()["investigation"].get("doing", "")

    def begin_night(self):
        if self.project:
            self.project.push()
        self.now += timedelta(days=1, seconds=5)
        self.clock.set(self.now)
        hang_up(self.agent)

    def await_morning(self, timeout=60):
        def is_over():
            status = self.status()
            run = status.get("last_run", {}).get("id")
            is_idle = status.get("investigation", {"state": "idle"})["state"] == "idle"
            return run != self.last_run and status["state"] == "waiting" and is_idle and run

        self.last_run = wait_for(is_over, "the morning", timeout, pause=0.02)

    def night(self, count=1):
        for _ in range(count):
            self.begin_night()
            self.await_morning()

    def incidents(self, **params):
        return self.agent.get("incidents", **params)["incidents"]

    def results(self):
        """Of all its proofs, the oldest first."""
        proofs = [record["run"]["proof"] for record in self.probes() if "proof" in record["run"]]
        return [proof["result"] for proof in proofs]

    def probes(self):
        return self.agent.export(where="run.kind=probe")
