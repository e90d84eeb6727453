"""Works in the handler of an exception that was thrown into a chain of coroutines."""

import asyncio
import contextlib


def work() -> None:
    sum(range(30_000_000))


async def catch() -> None:
    try:
        await asyncio.sleep(0)
    except OSError:
        work()


async def pass_on(depth: int) -> None:
    await (pass_on(depth - 1) if depth else catch())


def throw() -> None:
    chain = pass_on(2)
    chain.send(None)
    with contextlib.suppress(StopIteration):
        chain.throw(OSError())


throw()
