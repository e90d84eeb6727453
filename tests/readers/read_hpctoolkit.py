"""Reads an HPCToolkit export with Hatchet. Hatchet reads no traces, so `trace.db` is read here."""

import struct
import sys
from itertools import pairwise
from pathlib import Path

import yaml
from hatchet import GraphFrame
from reading import show, sums


def traced_seconds(path: Path, contexts: set[int]) -> list[float]:
    """Each thread's time in any context. Like hpcviewer, this finds a trace by its position."""
    data = path.read_bytes()
    assert data[:16] == b"HPCTOOLKITtrce\4\0" and data[-8:] == b"trace.db"
    (section,) = struct.unpack_from("<Q", data, 0x18)
    headers, count, stride, earliest, latest = struct.unpack_from("<QIB3xQQ", data, section)
    running = [0.0] * count
    for index in range(count):
        profile, start, end = struct.unpack_from("<I4xQQ", data, headers + index * stride)
        assert profile == index + 1 and start < end
        for (time, context), (later, after) in pairwise(struct.iter_unpack("<QI", data[start:end])):
            assert earliest <= time <= later <= latest
            assert context in contexts or (context == 0 and after != 0)
            running[index] += (later - time) / 1e9 if context else 0
    return running


database = Path(sys.argv[1])
taxonomy = yaml.safe_load((database / "metrics/default.yaml").read_text())
assert taxonomy["roots"][0]["name"] == "CPUTIME (sec)"
for metric in taxonomy["roots"]:
    (variant,) = metric["variants"].values()
    assert variant["formula"]["exclusive"]["custom"]["scope"] == "lex_aware"

summary = GraphFrame.from_hpctoolkit_latest(str(database), label_function_nodes=False).dataframe
summary = summary.fillna({"time": 0})
functions = summary[[node.frame["type"] == "function" for node in summary.index]]

by_thread = GraphFrame.from_hpctoolkit_latest(str(database), parallel_profiles_mode=True)
entries = by_thread.dataframe[by_thread.dataframe["name"] == "entry"].droplevel("node")
threads = entries.join(by_thread.metadata)
ranks = threads.groupby("rank")["time (inc)"].sum() if "rank" in threads else {}

trace = database / "trace.db"
contexts = {node._hatchet_nid for node in summary.index}
show(
    summary[summary["name"] == "entry"]["time (inc)"].sum(),
    sums(zip(functions["name"], functions["time"], strict=True)),
    ranks=sums((int(rank), seconds) for rank, seconds in ranks.items()),
    threads=sums(zip(threads["thread"], threads["time (inc)"], strict=True)),
    traced=traced_seconds(trace, contexts) if trace.exists() else None,
)
