"""Three threads want the GIL, which `hog` mostly holds. `checksum` computes without it."""

import sys
import threading
import time
import zlib

END = time.process_time() + 1.5


def hog() -> None:
    while time.process_time() < END:
        sum(range(2000000))


def checksum() -> None:
    data = bytes(range(256)) * 40000
    while time.process_time() < END:
        zlib.crc32(data)


def poll() -> None:
    while time.process_time() < END:
        time.sleep(0.0001)


threads = [threading.Thread(target=work) for work in (hog, checksum, poll)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("locked" if getattr(sys, "_is_gil_enabled", lambda: True)() else "free")
