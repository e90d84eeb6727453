"""Does little but enter and leave frames, in each of the ways that the interpreter has."""

import time
from collections.abc import Iterator


def produce() -> Iterator[int]:
    n = 0
    while n < 5000:
        yield n
        n += 1


def relay() -> Iterator[int]:
    yield from produce()


def returned() -> None:
    pass


def by_loop() -> None:
    for _ in produce():
        returned()


def by_native_code() -> None:
    sum(produce())


def by_generator() -> None:
    sum(relay())


def by_call() -> None:
    any(map(lambda _: returned(), range(5000)))


for consume in [by_loop, by_native_code, by_generator, by_call]:
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        consume()
