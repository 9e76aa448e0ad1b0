"""A decorator for numba kernels that other kernels call."""

from numba import njit

#: A fastmath function that is called, not inlined, rounds one way when just compiled and another when read from the
#: cache. The first run of a study would then differ from all later ones.
inlined = njit(cache=True, nogil=True, fastmath=True, forceinline=True)
