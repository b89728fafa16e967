"""An agent's night on a real NVIDIA GPU: does it name the two commits that slowed a CUDA program?

Needs an idle GPU, git and nvcc. It changes no setting of the card. Exits with 1 if a proof names
another commit, one is missing, or `benchd ab` gives a wrong verdict.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tests.support.harness import BENCHD

PROGRAM = r"""#include <cstdio>
#include <initializer_list>
const int N = 8192, TILE = 32, PADDING = %(padding)d, TERMS = %(terms)d;

__global__ void transpose(const float *in, float *out) {
    __shared__ float tile[TILE][TILE + PADDING];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x;
    for (int y = threadIdx.y; y < TILE; y += 8) tile[y][x] = in[(top + y) * N + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += 8) out[(left + y) * N + top + x] = tile[x][y];
}

__global__ void polynomial(const float *in, float *out) {
    int at = (blockIdx.y * gridDim.x + blockIdx.x) * 256 + threadIdx.y * TILE + threadIdx.x;
    float x = in[at], sum = 0;
#pragma unroll
    for (int i = 0; i < TERMS; i++) sum = sum * x + 0.5f;
    out[at] = sum;
}

int main() {
    float *in, *out, ms;
    cudaEvent_t start, end;
    cudaMalloc(&in, 4L * N * N), cudaMalloc(&out, 4L * N * N), cudaMemset(in, 0x3e, 4L * N * N);
    cudaEventCreate(&start), cudaEventCreate(&end);
    for (auto kernel : {transpose, polynomial}) {
        for (int i = -20; i < 100; i++) {
            if (i == 0) cudaEventRecord(start);
            kernel<<<dim3(N / TILE, N / TILE), dim3(TILE, 8)>>>(in, out);
        }
        cudaEventRecord(end), cudaEventSynchronize(end);
        if (cudaEventElapsedTime(&ms, start, end) != cudaSuccess) return 1;
        printf("{\"name\": \"%%s\", \"latency_us\": %%g}\n",
               kernel == transpose ? "transpose" : "polynomial", ms * 10);
    }
}
"""
SUITE = {
    "name": "cuda",
    "schedule": "every 24h",
    "source": {"git": "../project", "build": ["nvcc", "-arch=native", "-o", "bench", "bench.cu"]},
    "requires": {"vendor": "nvidia"},
    "command": ["./bench"],
}
CULPRITS = {
    17: ("Drop the tile's padding", {"padding": 0}),
    38: ("Add terms to the polynomial", {"terms": 1050}),
}


class Lab:
    def __init__(self, folder: Path) -> None:
        self.folder, self.project = folder, folder / "project"
        self.suite = folder / "suites/cuda.json"
        self.flags = ["--data", folder / "data", "--lock-dir", folder / "locks"]
        self.settings = {"padding": 1, "terms": 1000}
        self.project.mkdir(parents=True)
        self.suite.parent.mkdir()
        self.suite.write_text(json.dumps(SUITE))
        self.git("init", "--initial-branch=main")

    def git(self, *words: str) -> str:
        author = "-c", "user.name=test", "-c", "user.email=test@example.org"
        return subprocess.check_output(["git", *author, *words], cwd=self.project, text=True)

    def commit(self, subject: str, change: dict[str, int]) -> str:
        self.settings |= change
        (self.project / "bench.cu").write_text(f"// {subject}\n{PROGRAM % self.settings}")
        self.git("add", "bench.cu")
        self.git("commit", "-m", subject)
        return self.git("rev-parse", "HEAD").strip()

    def benchd(self, *words: object) -> str:
        done = subprocess.run([BENCHD, *map(str, words)], stdout=subprocess.PIPE, text=True)
        return done.stdout

    def proofs(self) -> list[Any]:
        answer = self.benchd("changes", "incidents", "--json", *self.flags[:2])
        return [one["proof"] for one in json.loads(answer)["incidents"] if one.get("proof")]


def night(lab: Lab, culprits: set[str], limit_s: float) -> bool:
    started = time.monotonic()
    words = [BENCHD, "agent", "--suites", lab.suite.parent, *lab.flags]
    with subprocess.Popen(list(map(str, words))) as agent:
        try:
            while time.monotonic() < started + limit_s:
                time.sleep(2)
                if sum(bool(proof["commit"]) for proof in lab.proofs()) >= len(culprits):
                    break
        finally:
            agent.terminate()
    print(lab.benchd("changes", "incidents", *lab.flags[:2]))
    print(f"The night took {time.monotonic() - started:.0f} s.", flush=True)
    return {proof["commit"] for proof in lab.proofs()} == culprits


def pairs(lab: Lab, new: str, expected: str) -> bool:
    sides = "--base", f"{new}~1", "--new", new
    started = time.monotonic()
    answer = json.loads(lab.benchd("ab", lab.suite, *sides, *lab.flags, "--quiet", "--json"))
    took = time.monotonic() - started
    print(f"ab of {new[:8]}: {answer['result']} in {took:.0f} s; expected {expected}", flush=True)
    return bool(answer["result"] == expected)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=float, default=600, help="seconds for the night")
    parser.add_argument("--keep", type=Path, help="a new folder for the repository and the store")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(flags.keep or Path(scratch))
        for number in range(5):
            lab.commit(f"Earlier change {number}", {})
            lab.benchd("run", lab.suite, *lab.flags, "--quiet")
        commits = [lab.commit(*CULPRITS.get(at, (f"Change {at}", {}))) for at in range(50)]
        is_right = night(lab, {commits[at] for at in CULPRITS}, flags.limit)
        for at in 37, 38, 39:
            is_right &= pairs(lab, commits[at], "regressed" if at in CULPRITS else "fine")
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
