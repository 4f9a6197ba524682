"""The table of operators that the numpy engine knows, and how one is added to it."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar

ALL = range(1 << 30)
Function = TypeVar("Function", bound=Callable[..., Any])


class Operator(NamedTuple):
    """`function(tape, *inputs, **attributes)` gives an array, or a list of arrays.

    `live` are the inputs whose values it reads only through the tape. If another input changes
    from call to call, a replay runs the whole function again. `only` has the values that are
    implemented, for attributes where that is not all of them. `prepare`, if given, takes the
    attributes once, at load, and gives those that `function` gets.
    """

    function: Callable[..., Any]
    live: Collection[int] = ()
    only: Mapping[str, Collection[Any]] = {}
    prepare: Callable[..., dict[str, Any]] | None = None


OPERATORS: dict[str, Operator] = {}


def operator(
    name: str, live: Collection[int] = (0,), **only: Collection[Any]
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        OPERATORS[name] = Operator(function, live, only)
        return function

    return register
