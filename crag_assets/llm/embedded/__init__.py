"""Models that run on this machine: their files, the chat server and the text encoder."""

import os


def usable_cores() -> int:
    """Physical cores, since matrix products gain nothing from a core's second thread. `OMP_NUM_THREADS` caps them."""
    import psutil

    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(allowed) or cores) if allowed.isdecimal() else cores
