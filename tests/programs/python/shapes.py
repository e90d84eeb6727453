"""Spends CPU time under each shape of stack, and prints what its own timer says that each took."""

import asyncio
import ctypes
import functools
import multiprocessing
import threading
import time
import zlib
from collections.abc import Callable, Iterator

SECONDS = 0.3


def spin(seconds: float = SECONDS) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20000):
            pass


class Solver:
    def __init__(self) -> None:
        spin()

    @functools.lru_cache(maxsize=0)  # noqa: B019
    def step(self) -> None:
        def größe() -> None:
            spin()

        größe()


def method() -> None:
    Solver().step()


def compare(_left: int, _right: int) -> int:
    spin()
    return 0


def callback() -> None:
    function = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, function)


def produce() -> Iterator[None]:
    spin()
    yield


def relay() -> Iterator[None]:
    yield from produce()


def generator() -> None:
    list(relay())


async def awaited() -> None:
    await asyncio.sleep(0)
    spin()


async def task() -> None:
    await awaited()


def coroutine() -> None:
    asyncio.run(task())


def released() -> None:
    data, end = bytes(range(256)) * 8000, time.thread_time() + SECONDS
    while time.thread_time() < end:
        zlib.compress(data)


def descend(depth: int) -> None:
    descend(depth - 1) if depth else spin()


def deep() -> None:
    descend(600)


def recompiled() -> None:
    """Each of these takes the address of the last."""
    for name in ["first", "other"] * 10:
        scope = {"spin": spin}
        exec(f"def {name}(): spin({SECONDS / 10})\n{name}()", scope)
        scope.clear()


def forked() -> None:
    spin()


def nap() -> None:
    time.sleep(SECONDS)


def timed(work: Callable[[], None]) -> None:
    start = time.thread_time()
    work()
    print(work.__name__, time.thread_time() - start, flush=True)


def main() -> None:
    for work in [method, callback, generator, coroutine, deep, recompiled]:
        timed(work)
    context = multiprocessing.get_context("fork")
    for other in [
        context.Process(target=timed, args=[forked]),
        threading.Thread(target=timed, args=[released]),
        threading.Thread(target=nap),
    ]:
        other.start()
        other.join()


main()
