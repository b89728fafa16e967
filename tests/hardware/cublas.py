"""Multiplies random bf16 matrices with cuBLAS on the first visible GPU.

    cublas.py SECONDS

Prints a list of the GFLOP/s of each round."""

from __future__ import annotations

import ctypes
import json
import os
import sys
import time

from load import open_library

SIDE, PRODUCTS_A_ROUND = 8192, 10
BF16, COMPUTE_32F, DEFAULT_ALGORITHM = 14, 68, -1


def random_matrix() -> bytes:
    """The sign and the lower byte are random, so each size is from 0.5 to 2."""
    values = bytearray(os.urandom(2 * SIDE * SIDE))
    values[1::2] = values[1::2].translate(bytes(byte & 0x80 | 0x3F for byte in range(256)))
    return bytes(values)


def main(seconds: float) -> None:
    blas = open_library(*(f"libcublas.so.{version}" for version in (13, 12, 11)))
    cuda, handle = open_library("libcuda.so.1"), ctypes.c_void_p()
    blas("cublasCreate_v2", ctypes.byref(handle))  # which also makes the context
    matrices = [ctypes.c_void_p() for _ in range(3)]
    size = ctypes.c_size_t(2 * SIDE * SIDE)
    for matrix in matrices:
        cuda("cuMemAlloc_v2", ctypes.byref(matrix), size)
        cuda("cuMemcpyHtoD_v2", matrix, random_matrix(), size)
    a, b, out = ((matrix, BF16, SIDE) for matrix in matrices)
    one, zero = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(0))
    product = handle, 0, 0, SIDE, SIDE, SIDE, one, *a, *b, zero, *out

    rates: list[float] = []
    end = time.monotonic() + seconds
    while time.monotonic() < end or len(rates) < 2:
        start = time.monotonic()
        for _ in range(PRODUCTS_A_ROUND):
            blas("cublasGemmEx", *product, COMPUTE_32F, DEFAULT_ALGORITHM)
        cuda("cuCtxSynchronize")
        rates.append(PRODUCTS_A_ROUND * 2 * SIDE**3 / (time.monotonic() - start) / 1e9)
    print(json.dumps(rates))


if __name__ == "__main__":
    try:
        main(float(sys.argv[1]))
    except (OSError, RuntimeError) as error:
        sys.exit(str(error))
