"""The decorator that hands a function to numba."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Kernel:
    """A function that imports numba, and compiles, when it is first called."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        update_wrapper(self, function)

    def __call__(self, *args: Any) -> Any:
        return self.compiled(*args)

    @cached_property
    def compiled(self) -> Any:
        from numba import njit

        # numba finds callees in the module's globals, and needs its own objects there.
        namespace = self.function.__globals__
        for name in self.function.__code__.co_names:
            if isinstance(callee := namespace.get(name), _Kernel):
                namespace[name] = callee.compiled
        # The numpy error model drops the check on each division, so loops vectorise.
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
        try:
            return njit(cache=True, **options)(self.function)
        except RuntimeError:  # Neither the package nor the user's cache is writable.
            return njit(**options)(self.function)


def kernel(function: _Function) -> _Function:
    """Compile ``function`` on first use.

    A kernel may use only kernels and constants of its own file, because numba's disk
    cache does not notice a change in another. Arrays must be writable and in C order:
    any other kind compiles a second copy.
    """
    return cast(_Function, _Kernel(function))
