"""The memory of a process together with its workers."""

from contextlib import suppress

import psutil


def sum_megabytes(processes):
    """Proportional set sizes where the system has them, so that shared pages count once."""
    total_bytes = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            usage = process.memory_full_info()
            total_bytes += getattr(usage, "pss", usage.rss)
    return total_bytes / 2**20
