"""A store of version 1 becomes one of version 2, and is whole wherever that is cut off."""

import itertools
import shutil
import signal
import subprocess
import tarfile

import pytest

from tests.released.replay import RELEASED
from tests.support.harness import BENCHD, benchd
from tests.support.skips import by_design, plain_only
from tests.support.store_reader import read_databases


def version(data):
    return read_databases(data)["meta"][b"version\0"][0]


def cases(data):
    return list(read_databases(data)["cases"])


def compact_until(call, number, data):
    """Kills it as it enters that system call. Returns whether it came so far."""
    strace = ["strace", "-f", "-qq", "-o", "/dev/null", "-e", f"trace={call}"]
    strace += ["-e", f"inject={call}:signal=KILL:when={number}"]
    done = subprocess.run(
        [*strace, BENCHD, "compact", "--data", data],
        capture_output=True,
    )
    if b"ptrace" in done.stderr:
        pytest.skip(by_design(f"strace cannot trace here: {done.stderr}"))
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return done.returncode != 0


@plain_only
def test_a_kill_before_any_write_leaves_the_store_whole(tmp_path):
    with tarfile.open(RELEASED / "0.1.0" / "data.tar.xz") as archive:
        archive.extractall(tmp_path / "old")
    old, data = next(tmp_path.glob("old/**/central/data.mdb")).parent, tmp_path / "data"
    records, old_cases = benchd("export", "--data", old).stdout, cases(old)
    shutil.copytree(old, tmp_path / "unhurt")
    benchd("compact", "--data", tmp_path / "unhurt")
    new_cases, versions = cases(tmp_path / "unhurt"), set()
    assert version(old) == 1 and len(new_cases) < len(old_cases)

    # A transaction counts from its last pwrite64, and the compacted file from its rename.
    for call in "pwrite64", "fsync", "/^rename":
        for number in itertools.count(1):
            shutil.rmtree(data, ignore_errors=True)
            shutil.copytree(old, data)
            if not compact_until(call, number, data):
                break
            versions.add(version(data))
            # To 0.1.0, which takes version 1, a missing case is damage.
            assert version(data) == 2 or cases(data) == old_cases
            benchd("verify", "--data", data)
            assert benchd("export", "--data", data).stdout == records
            benchd("compact", "--data", data)
            assert (version(data), cases(data)) == (2, new_cases)
    assert versions == {1, 2}
