"""The main memory that this process can still allocate, including under a container's limit."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# By controller name (empty in cgroup v2): the limit file, the usage file and the statistic prefix.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def get_available_memory() -> int:
    """Return bytes. psutil reports only the host's memory."""
    return max(0, min([int(psutil.virtual_memory().available), *_read_cgroup_headroom()]))


def _read_cgroup_headroom() -> Iterator[int]:
    """Yield limit minus usage for the cgroup of this process and each of its ancestors."""
    if not _CGROUP_MEMBERSHIP.exists():
        return
    for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit_file, usage_file, prefix = _CGROUP_FILES[controller]
        cgroup = Path(path.lstrip("/"))
        for ancestor in (cgroup, *cgroup.parents):
            directory = _CGROUP_ROOT / controller / ancestor
            # A container mounts only its own cgroup, and an unlimited one has the limit "max".
            with suppress(OSError, ValueError):
                limit = int((directory / limit_file).read_text())
                usage = int((directory / usage_file).read_text())
                stats = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
                # The page cache counts as usage but is reclaimable.
                page_cache = sum(
                    int(stats.get(prefix + name, 0)) for name in ("active_file", "inactive_file")
                )
                yield limit - usage + page_cache
