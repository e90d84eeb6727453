#!/usr/bin/python3
"""Starts one node's workers with the variables that torchrun gives them, since PyTorch is too
large to install for a test: like_torchrun.py NODES NODE WORKERS ATTEMPTS COMMAND..."""

import os
import subprocess
import sys

nodes, node, workers, attempts = map(int, sys.argv[1:5])
for attempt in range(attempts):
    started = []
    for worker in range(workers):
        variables = {
            "RANK": node * workers + worker,
            "WORLD_SIZE": nodes * workers,
            "LOCAL_RANK": worker,
            "LOCAL_WORLD_SIZE": workers,
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": 29500,
            "TORCHELASTIC_RUN_ID": "none",
            "TORCHELASTIC_RESTART_COUNT": attempt,
        }
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        started.append(subprocess.Popen(sys.argv[5:], env=environment))
    if any([process.wait() for process in started]):
        sys.exit(1)
