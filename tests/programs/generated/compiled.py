"""Spends three seconds in a function that Numba has compiled. With `signal`, it dies of one."""

import signal
import sys
import time

import numba


@numba.njit
def crunch(state: int) -> int:
    for _ in range(1000000):
        state = state * 3 % 65537
    return state


def simulate() -> None:
    state, end = crunch(1), time.thread_time() + 3
    while time.thread_time() < end:
        state = crunch(state)


simulate()
if "signal" in sys.argv:
    signal.raise_signal(signal.SIGTERM)
