"""The decorator of all numba kernels. Their cache, unlike numba's, follows edits in other files."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

from feedback_plugins.runtime.linking import Kernel
from feedback_plugins.storage.kernel_cache import KernelCache


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` with these options, free of the interpreter lock, and compiled once for all runs."""
    if function is None:
        return partial(kernel, **options)
    options = {"nogil": True, "no_cfunc_wrapper": True} | options
    compiled = numba.njit(function, **options)
    if is_jitted(compiled):  # not under NUMBA_DISABLE_JIT
        compiled._cache = KernelCache(compiled)
        compiled.__class__, compiled.callee = Kernel, numba.njit(function, no_cpython_wrapper=True, **options)
    return compiled


#: A fastmath function that is called, not inlined, rounds one way when just compiled and another when read from the
#: cache. The first run of a study would then differ from all later ones.
inlined = kernel(fastmath=True, forceinline=True)


def adopt_kernels(module: ModuleType) -> None:
    """Move the module's `njit(cache=True)` functions from numba's cache to ours."""
    for value in list(vars(module).values()):
        if is_jitted(value) and isinstance(value._cache, FunctionCache):
            value._cache = KernelCache(value)
