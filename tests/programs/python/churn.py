"""Imports, raises, compiles, forks and starts threads for some CPU time, and ends among daemons."""

import gc
import importlib
import os
import sys
import threading
import time
import zlib
from collections.abc import Iterator

MODULES = ["argparse", "fractions", "ipaddress", "difflib", "pprint", "textwrap"]


def fail(depth: int) -> Iterator[int]:
    if depth == 0:
        raise ValueError
    yield from fail(depth - 1)


class Finalized:
    def __del__(self) -> None:
        sorted(range(50), key=lambda number: -number)


def descend(depth: int) -> int:
    return descend(depth - 1) + 1 if depth else 0


def raise_and_compile(serial: int) -> None:
    for depth in range(30):
        try:
            list(fail(depth))
        except ValueError:
            Finalized()
    descend(700)
    exec(
        f"def made_{serial % 50}():\n    return sum(i for i in range(3000))\nmade_{serial % 50}()",
        {},
    )


def in_subinterpreter() -> None:
    name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = importlib.import_module(name)
    other = interpreters.create()
    interpreters.run_string(other, "sum(i for i in range(100000))")
    interpreters.destroy(other)


def daemon() -> None:
    data = bytes(1000000)
    while True:
        zlib.compress(data)


def main() -> None:
    end, serial = time.process_time() + float(sys.argv[1]), 0
    while time.process_time() < end:
        serial += 1
        threads = [threading.Thread(target=raise_and_compile, args=[serial]) for _ in range(3)]
        for thread in threads:
            thread.start()
        name = MODULES[serial % len(MODULES)]
        sys.modules.pop(name, None)
        importlib.import_module(name)
        raise_and_compile(serial)
        for thread in threads:
            thread.join()
        if serial % 40 == 1:
            gc.collect()
            in_subinterpreter()
            if (child := os.fork()) == 0:
                raise_and_compile(serial)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
    threading.Thread(target=daemon, daemon=True).start()
    time.sleep(0.05)
    print("done")


main()
