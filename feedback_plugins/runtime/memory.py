"""Giving memory back to the system between the stages of a run."""

import ctypes
import gc
import platform


def give_back_memory() -> None:
    """Networks hang in reference cycles, and glibc keeps what a thread has freed for that thread alone."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
