"""How much memory this process may still take."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# Anything smaller is not worth the system calls.
_NEGLIGIBLE = 2**24
_CONTROL_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def check_memory(needed: int, job: str, advice: str = "", unwritten: int = 0) -> int:
    """Refuse a job that would not fit, and return the bytes that it leaves free.

    An allocation would succeed regardless, and the system would kill the process much later. ``unwritten`` is the
    part of ``needed`` that is already allocated, but has yet to be filled.
    """
    if needed < _NEGLIGIBLE:
        return _NEGLIGIBLE
    free, owner = min(_allowances(unwritten))
    if needed > free:
        message = f"{job} needs {needed / 1e9:.1f} GB of memory, but {owner} leaves {max(free, 0) / 1e9:.1f} GB"
        raise ValueError(f"{message}; {advice}" if advice else message)
    return free - needed


def _allowances(unwritten: int) -> Iterator[tuple[int, str]]:
    process = psutil.Process()
    usage = process.memory_info()
    used = usage.rss - getattr(usage, "shared", 0)  # The system can drop the pages of mapped files.
    yield psutil.virtual_memory().total - used, "this machine"
    for limit in _control_group_limits():
        yield limit - used, "the container's or the job's limit"
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE", per_cpu)):
        yield megabytes * 2**20 - used, "Slurm's limit"
    if psutil.LINUX:
        for kind, taken in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken + unwritten, "ulimit"  # which counts what is allocated, and not what is used


def _control_group_limits() -> Iterator[int]:
    """Yield the limits of this process' group and those above it, in both versions of Linux's control groups."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                file = (
                    _CONTROL_GROUPS / controllers / level / ("memory.limit_in_bytes" if controllers else "memory.max")
                )
                with suppress(OSError, ValueError):  # A group without a limit says "max".
                    yield int(file.read_text())
