"""What a kernel's source may use beside plain Python: constants, linked functions and intrinsics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Constant:
    """A placeholder for a number, tuple or function, which `Kernel.using` fills in before compiling."""

    name: str


@dataclass(frozen=True)
class Intrinsic:
    """An operation written in LLVM instructions. `definition` is what `numba.extending.intrinsic` takes."""

    definition: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"{self.definition.__name__} exists only in compiled code")


def linked(function: F) -> F:
    """Compile a helper into an object file of its own, instead of inlining it into its callers.

    A change of its code or constants then compiles none of them again, and theirs does not compile it.
    Its return annotation must be None, int or tuple[int, int].
    """
    function.__dict__["is_linked"] = True
    return function


def is_linked(value: Any) -> bool:
    """Whether `linked` has marked this value."""
    return getattr(value, "is_linked", False) is True
