"""How many threads a study may use, and holding the learning frameworks to that."""

import os

from feedback_plugins.errors import InputError

_MOST_THREADS = 8  # beyond that the interpreter lock binds, and worker processes do better


def thread_count() -> int:
    asked = os.environ.get("CSILINK_THREADS", "").strip()
    if not asked:
        return min(_core_count(), _MOST_THREADS)
    if not asked.isdecimal() or int(asked) < 1:
        raise InputError(f"CSILINK_THREADS must be a whole number of 1 or more, not '{asked}'. Mend or unset it")
    return int(asked)


def limit_frameworks() -> None:
    """TensorFlow, JAX and OpenMP size their pools once, when they start, so call this before.

    An operation that is split among threads sums in an order that follows their number. Whole operations side by side
    do not, so that is how TensorFlow gets its threads.
    """
    threads = str(min(thread_count(), _core_count()))
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # TensorFlow leaves it off without AVX-512, at half the speed
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it leaves PyTorch none of a GPU's memory
    os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")  # its own never gives back what training took
    os.environ.setdefault("PJRT_NPROC", "1")
    os.environ["TF_NUM_INTEROP_THREADS"] = threads
    if os.environ.get("CSILINK_THREADS"):
        os.environ["OMP_NUM_THREADS"] = threads


def _core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
