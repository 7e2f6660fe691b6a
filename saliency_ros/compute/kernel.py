"""Kernels: plain functions that each back end compiles for its device.

A kernel function takes `(row, start, stop, *arguments)` and processes the span of columns `start`
to `stop` in one row. The CPU passes whole rows, which LLVM vectorises; a GPU thread gets a short
span. A span may write only elements that no other span reads or writes, except through `add`.
"""

import hashlib
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from saliency_ros.core.arrays import Array

KernelFunction = Callable[..., Any]
Buffer = Any
"""An array in the back end's memory: a NumPy array on the CPU, a device array on the GPU."""


class Inline:
    """Decorator for a helper `function` that is inlined into the kernels that call it."""

    def __init__(self, function: KernelFunction) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


@Inline
def add(totals: Array, index: Any, amount: Any) -> None:
    """Add `amount` to `totals[index]`, which other spans may also add to. Atomic on the GPU."""
    totals[index] += amount


@Inline
def clamp(value: Any, low: Any, high: Any) -> Any:
    """Return `value` limited to the range [`low`, `high`]."""
    return min(max(value, low), high)


@Inline
def exp_negative(value: float) -> float:
    """Return exp(-`value`) within 0.0003 for `value` >= 0, in a form that vectorises."""
    reduced = value * 0.125
    result = 1.0 / (1.0 + reduced * (1.0 + reduced * (0.5 + reduced * (1 / 6))))
    for _ in range(3):
        result = max(result * result, 1e-12)
    return result


class Kernel:
    """Decorator for a kernel `function`. `Backend.run` launches the result."""

    def __init__(self, function: KernelFunction) -> None:
        self.function = function
        self.name = f"{function.__module__}.{function.__name__}"
        self.uses_atomics = add in _find_used_globals(function).values()

    def make_launcher(
        self, template: str, jit: Callable[[KernelFunction], Any], **extra_globals: Any
    ) -> KernelFunction:
        """Return the function `launch` that the source `template` defines around the kernel.

        Numba inlines no call with starred arguments, so a launcher is generated for each kernel.
        `jit` compiles the kernel and its helpers. `extra_globals` are the template's globals; an
        `add` among them also replaces the non-atomic `add`.
        """
        argument_count = self.function.__code__.co_argcount - 3
        source = template.format(arguments=", ".join(f"arg_{n}" for n in range(argument_count)))
        scope = {"__name__": self.function.__module__, **extra_globals}
        scope["kernel"] = _compile(self.function, jit, extra_globals.get("add"))
        # Numba reads the source file at the launcher's line, and fails if that does not parse.
        code = self.function.__code__
        padded_source = "\n" * (code.co_firstlineno - 1) + source.lstrip()
        exec(compile(padded_source, code.co_filename, "exec"), scope)
        # Numba's disk cache is keyed by name, and would miss a change to an imported helper.
        digest = hashlib.sha256((source + _make_fingerprint(self.function)).encode()).hexdigest()
        scope["launch"].__qualname__ = f"{self.function.__name__}_{digest[:12]}"
        return scope["launch"]


def _find_used_globals(func: KernelFunction) -> dict[str, Any]:
    return {n: func.__globals__[n] for n in func.__code__.co_names if n in func.__globals__}


def _to_float32(value: Any) -> Any:
    # Numba types 0.5 as float64, which halves the SIMD width and is very slow on a Jetson.
    if type(value) is tuple:
        return tuple(map(_to_float32, value))
    return np.float32(value) if type(value) is float else value


def _compile(
    func: KernelFunction, jit: Callable[[KernelFunction], Any], atomic_add: KernelFunction | None
) -> Any:
    scope = {"__name__": func.__module__}
    for name, value in _find_used_globals(func).items():
        if value is add and atomic_add:
            scope[name] = jit(atomic_add)
        elif isinstance(value, Inline):
            scope[name] = _compile(value.function, jit, atomic_add)
        else:
            scope[name] = _to_float32(value)
    code = func.__code__.replace(co_consts=tuple(map(_to_float32, func.__code__.co_consts)))
    return jit(FunctionType(code, scope))


def _make_fingerprint(func: KernelFunction) -> str:
    dependencies = [
        _make_fingerprint(value.function) if isinstance(value, Inline) else repr(value)
        for value in _find_used_globals(func).values()
        if isinstance(value, Inline | int | float | tuple)
    ]
    code = func.__code__
    return repr((code.co_code, code.co_consts, code.co_names, dependencies))
