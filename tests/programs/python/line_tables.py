"""Prints the table of lines of each function in some modules, and the line of each instruction."""

import argparse
import asyncio.base_events
import dis
import sys
from pathlib import Path
from types import CodeType


def lines(code: CodeType) -> list[int]:
    if hasattr(code, "co_lines"):
        return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts, found = dict(dis.findlinestarts(code)), [0]
    for offset in range(0, len(code.co_code), 2):
        found.append(starts.get(offset, found[-1]))
    return found[1:]


def show(code: CodeType) -> None:
    table = code.co_linetable if hasattr(code, "co_lines") else code.co_lnotab
    print([sys.version_info.minor, code.co_firstlineno], list(table), lines(code), sep=";")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            show(inner)


far_apart = "x = f(" + "\n" * 5000 + "y)\n" + "z = x" + " + x" * 300
for source in [
    far_apart,
    *(Path(str(it.__file__)).read_text() for it in (argparse, asyncio.base_events)),
]:
    show(compile(source, "source", "exec"))
