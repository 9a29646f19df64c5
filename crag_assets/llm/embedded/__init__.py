"""Models that run on this machine: their files, the chat server and the text encoder."""

import os


def usable_cores() -> int:
    """Physical cores, since matrix products gain nothing from a core's second thread."""
    import psutil

    cores = psutil.cpu_count(logical=False) or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores
