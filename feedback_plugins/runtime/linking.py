"""Making machine code only of the functions that Python calls, which halves the time that kernels take to compile.

numba optimises each function together with all that it calls, makes machine code of that, and adds a wrapper for
Python. The innermost of six levels is so compiled six times, though only the outermost copy ever runs.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher


class Kernel(CPUDispatcher):
    """Python calls this. Other kernels see its `callee`: the same function without the wrapper."""

    callee: CPUDispatcher

    @property
    def _numba_type_(self) -> Any:
        return self.callee._numba_type_

    @global_compiler_lock
    def compile(self, sig: Any) -> Any:
        codegen = self.targetctx.codegen()
        usual, codegen._library_class = codegen._library_class, _LazyLibrary
        try:
            return super().compile(sig)
        finally:
            codegen._library_class = usual


class _LazyLibrary(JITCodeLibrary):
    """A function's LLVM code, with that of its callees. It becomes machine code only if its address is taken."""

    _deferred = False

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        self._deferred = True

    def _finalize_final_module(self) -> None:
        if self._deferred:
            self._finalized = True
        else:  # read from the cache
            super()._finalize_final_module()

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        if self._deferred and any(function.name == name for function in self.get_defined_functions()):
            self._deferred = False
            super()._optimize_final_module()
            super()._finalize_final_module()
        return 0 if self._deferred else super().get_pointer_to_function(name)

    @property
    def codegen(self) -> Any:
        return _WithoutEnvironments(self._codegen) if self._deferred else self._codegen


class _WithoutEnvironments:
    """numba hands each function's machine code its Python environment. One without machine code has no place for it."""

    def __init__(self, codegen: Any) -> None:
        self.codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self.codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass
