"""Reads the clock under 30 frames, and adds up the gaps. Usage: interruptions.py SECONDS"""

import sys
import time

LEAST_GAP_NS = 3000


def descend(depth: int) -> int:
    if depth:
        return descend(depth - 1)
    lost, last = 0, time.perf_counter_ns()
    end = last + int(float(sys.argv[1]) * 1e9)
    while last < end:
        now = time.perf_counter_ns()
        if now - last >= LEAST_GAP_NS:
            lost += now - last
        last = now
    return lost


print(f"lost_ns={descend(28)} own_cpu={time.process_time():.6f}")
