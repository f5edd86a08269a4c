"""Multiplies matrices on every GPU at once, with cuBLAS. Arguments: SECONDS PATIENCE SIZE ENVIRONMENT.

Prints a line a GPU: its bus, then `done TFLOPS VERSION`, `faulty WHY` or `unstarted WHY`.

The inputs are 1 and -1 and the sums are in fp32, so a result is exact in whatever order it is added up. Their columns
repeat, so the CPU knows every value of it from a few thousand sums.
"""

from __future__ import annotations

import array
import ctypes
import glob
import multiprocessing
import os
import random
import statistics
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

# Products that are added into one result. Times the size, it must not pass 2**24.
BATCH = 2048
# After how many columns each input repeats. Primes, so that no two tiles of a kernel hold the same.
PERIODS = (61, 67)
HALVES = {"0": b"\x00\x3c", "1": b"\x00\xbc"}
# From cublas_api.h, library_types.h and cuda.h.
OP_N, OP_T, R_32F, R_16F, COMPUTE_32F, GEMM_DEFAULT, EVENT_BLOCKING_SYNC = 0, 1, 0, 2, 68, -1, 1
# An uncorrectable ECC error, and the exceptions of a running kernel.
OF_HARDWARE = (214, 700, 714, 715, 716, 717, 718, 719)


class Failure(Exception):
    def __init__(self, text: str, code: int = 0) -> None:
        super().__init__(text)
        self.is_of_hardware = code in OF_HARDWARE


def call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    if code := getattr(library, function)(*arguments):
        raise Failure(f"{function} gave error {code}", code)


class Matrices:
    def __init__(self, size: int) -> None:
        chance = random.Random(0)
        left, right = ([chance.getrandbits(size) for _ in range(period)] for period in PERIODS)

        def repeated(parts: list[bytes]) -> bytes:
            return b"".join(parts[place % len(parts)] for place in range(size))

        def halves(signs: int) -> bytes:
            return b"".join(HALVES[sign] for sign in f"{signs:0{size}b}")

        def column(signs: int) -> bytes:
            sums = (size - 2 * f"{signs ^ other:b}".count("1") for other in left)
            return repeated([array.array("f", [BATCH * value]).tobytes() for value in sums])

        self.size = size
        self.inputs = [repeated([halves(signs) for signs in side]) for side in (left, right)]
        self.result = repeated([column(signs) for signs in right])

    def wrong_in(self, result: bytearray) -> int:
        if result == self.result:
            return 0
        return sum(got != due for got, due in zip(memoryview(result).cast("f"), memoryview(self.result).cast("f")))


def libraries(environment: str) -> list[str]:
    """The probe's comes first, since it is the same on every node. Of the others, the newest."""

    def within(*folders: str) -> list[str]:
        return [path for folder in folders for path in sorted(glob.glob(f"{folder}/libcublas.so.1[1-9]"))]

    probe, prefix = glob.escape(environment), glob.escape(sys.prefix)
    wheels = [f"{glob.escape(folder)}/nvidia/*/lib" for folder in sys.path if folder]
    others = [f"libcublas.so.{major}" for major in range(11, 20)]
    others += within("/usr/local/cuda*/lib64", f"{prefix}/lib", *wheels)
    others.sort(key=lambda path: path[-2:], reverse=True)
    return within(f"{probe}/lib/python*/site-packages/nvidia/*/lib", f"{probe}/lib") + others


def driver() -> ctypes.CDLL:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise Failure(f"CUDA cannot be loaded: {error}") from error
    call(cuda, "cuInit", 0)
    return cuda


class Gpu:
    def __init__(self, number: int, matrices: Matrices) -> None:
        self.cuda, self.matrices = driver(), matrices
        device, context = c_int(), c_void_p()
        call(self.cuda, "cuDeviceGet", byref(device), number)
        call(self.cuda, "cuDevicePrimaryCtxRetain", byref(context), device)
        call(self.cuda, "cuCtxSetCurrent", context)
        self.left, self.right, self.sum = (self.put(data) for data in (*matrices.inputs, matrices.result))
        self.events = c_void_p(), c_void_p()
        for event in self.events:
            call(self.cuda, "cuEventCreate", byref(event), EVENT_BLOCKING_SYNC)
        self.result = bytearray(len(matrices.result))

    def put(self, data: bytes) -> c_uint64:
        address = c_uint64()
        call(self.cuda, "cuMemAlloc_v2", byref(address), c_size_t(len(data)))
        call(self.cuda, "cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
        return address

    def choose(self, paths: list[str]) -> int:
        """Takes the first cuBLAS that makes a product, since one may not suit the driver. Gives its version."""
        trouble = None
        for path in paths:
            try:
                self.blas, self.handle, version = ctypes.CDLL(path), c_void_p(), c_int()
                call(self.blas, "cublasCreate_v2", byref(self.handle))
                call(self.blas, "cublasGetVersion_v2", self.handle, byref(version))
                self.multiply(1)
                return version.value
            except OSError as error:
                trouble = trouble or (str(error) if "/" in path else None)
            except Failure as failure:
                if failure.is_of_hardware:
                    raise
                trouble = trouble or f"{path}: {failure}"
        raise Failure(trouble or "cuBLAS is not installed")

    def multiply(self, products: int) -> float:
        """In TFLOPS, by the GPU's own clock."""
        size, one, milliseconds = self.matrices.size, byref(c_float(1)), c_float()
        inputs = (self.left, R_16F, size, self.right, R_16F, size)
        product = (OP_T, OP_N, size, size, size, one, *inputs, one, self.sum, R_32F, size, COMPUTE_32F, GEMM_DEFAULT)
        call(self.cuda, "cuMemsetD32_v2", self.sum, 0, c_size_t(size * size))
        call(self.cuda, "cuEventRecord", self.events[0], None)
        for _ in range(products):
            call(self.blas, "cublasGemmEx", self.handle, *product)
        call(self.cuda, "cuEventRecord", self.events[1], None)
        call(self.cuda, "cuEventSynchronize", self.events[1])
        call(self.cuda, "cuEventElapsedTime", byref(milliseconds), *self.events)
        return 2 * size**3 * products / milliseconds.value / 1e9

    def verify(self) -> None:
        target = (ctypes.c_char * len(self.result)).from_buffer(self.result)
        call(self.cuda, "cuMemcpyDtoH_v2", target, self.sum, c_size_t(len(self.result)))
        if wrong := self.matrices.wrong_in(self.result):
            raise Failure(f"computed {wrong} of {self.matrices.size**2} values wrongly")


def load(pipe: Connection, number: int, matrices: Matrices, paths: list[str], seconds: int) -> None:
    """Each message is what holds if no other follows."""
    has_started = False
    try:
        gpu = Gpu(number, matrices)
        version, has_started = gpu.choose(paths), True
        pipe.send("faulty did not finish in time")
        end = time.monotonic() + seconds
        speeds: list[float] = []
        while not speeds or time.monotonic() < end:
            speeds.append(gpu.multiply(BATCH))
            gpu.verify()
        pipe.send(f"done {statistics.median(speeds):.3f} {version}")
    except Failure as failure:
        pipe.send(f"{'faulty' if has_started or failure.is_of_hardware else 'unstarted'} {failure}")


def list_buses(pipe: Connection) -> None:
    try:
        cuda, count, device, bus = driver(), c_int(), c_int(), ctypes.create_string_buffer(32)
        call(cuda, "cuDeviceGetCount", byref(count))
        buses = []
        for number in range(count.value):
            call(cuda, "cuDeviceGet", byref(device), number)
            call(cuda, "cuDeviceGetPCIBusId", bus, len(bus), device)
            buses.append(bus.value.decode())
        pipe.send(" ".join(["buses", *buses]))
    except Failure as failure:
        pipe.send(f"unstarted {failure}")


def apart(work: Callable[..., None], tasks: list[tuple[object, ...]], deadline: float) -> list[str]:
    """The last message of each task. Each has a process, so that one GPU's error or hang is not another's."""
    children: list[tuple[BaseProcess, Connection]] = []
    try:
        for task in tasks:
            ours, theirs = multiprocessing.Pipe(duplex=False)
            process = multiprocessing.get_context("fork").Process(target=work, args=(theirs, *task))
            process.start()
            theirs.close()
            children.append((process, ours))
        while time.monotonic() < deadline and any(child.is_alive() for child, _ in children):
            # This fails once nobody reads, which ends the load of a check that was interrupted.
            print(flush=True)
            time.sleep(0.25)
        return [last_message(*child) for child in children]
    finally:
        for child, _ in children:
            child.kill()


def last_message(process: BaseProcess, pipe: Connection) -> str:
    if process.exitcode:
        return f"unstarted its process ended with status {process.exitcode}"
    message = "unstarted CUDA and cuBLAS did not start in time"
    try:
        while pipe.poll():
            message = pipe.recv()
    except EOFError:
        pass
    return message


def main(seconds: int, patience: int, size: int, environment: str) -> int:
    deadline = time.monotonic() + seconds + patience
    word, _, rest = apart(list_buses, [()], deadline)[0].partition(" ")
    if word != "buses":
        print(rest)
        return 1
    buses, matrices, paths = rest.split(), Matrices(size), libraries(environment)
    messages = apart(load, [(number, matrices, paths, seconds) for number in range(len(buses))], deadline)
    for bus, message in zip(buses, messages):
        print(bus, message)
    return 0


if __name__ == "__main__":
    status = main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
    sys.stdout.flush()
    # An ordinary exit would wait for a process that is stuck in the driver.
    os._exit(status)
