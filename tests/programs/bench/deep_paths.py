"""The stacks of deep_paths.c in Python. Usage: deep_paths.py DEPTH VISITS"""

import sys
from collections.abc import Callable

LINK = """
def link{n}(depth, route):
    if depth == 0:
        return compute(route)
    return links[(depth if depth > 3 else route >> 3 * (depth - 1)) % 8](depth - 1, route)
links.append(link{n})
"""
links: list[Callable[[int, int], int]] = []


def compute(state: int) -> int:
    for _ in range(300):
        state = (state * 75 + 74) % 65537
    return state


for n in range(8):
    exec(LINK.format(n=n))
route = 1
for _ in range(int(sys.argv[2])):
    route = links[0](int(sys.argv[1]), route)
