"""Reads a pprof export with `go tool pprof`."""

import re
import subprocess
import sys

from reading import show, sums


def pprof(*flags: str) -> str:
    command = ["go", "tool", "pprof", "-symbolize=none", "-unit=ns", *flags, sys.argv[1]]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def top(*flags: str) -> list[tuple[str, float]]:
    """Each row's name, and its own seconds."""
    table = pprof("-top", "-nodefraction=0", *flags)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +\S+ +\S+% +(.*)$", table, re.MULTILINE)
    return [(name, int(nanoseconds) / 1e9) for nanoseconds, name in rows]


def label(name: str) -> dict[str, float]:
    rows = re.findall(r"([\d.]+)ns \(.*\): (\d+)", pprof("-tags", f"-tagshow=^{name}$"))
    return sums((value, float(nanoseconds) / 1e9) for nanoseconds, value in rows)


functions = sums((re.sub(r" \((partial-)?inline\)$", "", name), own) for name, own in top())
show(
    sum(functions.values()),
    functions,
    ranks=label("rank"),
    threads=label("thread"),
    labels=pprof("-tags"),
    lines=[name for name, _ in top("-lines")],
)
