"""Numba's compiler, changed so that only kernels are optimised and turned into machine code.

Numba treats a helper as a whole program, and then does that work again in each caller, and in the
caller's caller. Python never calls a helper, so its code is only kept for kernels to link.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler

# The Python objects that each helper's code refers to, as `print` does, by their symbol.
_ENVIRONMENTS: dict[str, Any] = {}


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _finalize_specific(self) -> None:
        super()._finalize_specific()
        for symbol in self._final_module.global_variables:
            if symbol.name in _ENVIRONMENTS:
                self._codegen.set_env(symbol.name, _ENVIRONMENTS[symbol.name])


class _HelperLibrary(_KernelLibrary):
    codegen = SimpleNamespace(set_env=_ENVIRONMENTS.__setitem__)

    def _optimize_final_module(self) -> None:
        """Each kernel does it, once the helper is in place."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    library_type = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = self.library_type(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        return super().compile_extra(function)


class HelperCompiler(KernelCompiler):
    library_type = _HelperLibrary
