"""Checks of arguments, so that a wrong one is named here and not deep in the native half."""

import os
import sys
import warnings
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

Path = str | os.PathLike[str]

_MAX_THREADS = 1024
_KINDS: dict[Any, str] = {str: "a string", Real: "a number", Mapping: "a dict"}


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expected}, not {type(value).__name__}: {value!r:.60}")


def checked(name: str, value: Any, kind: Any) -> Any:
    """`value`, if it is a `str`, `Real` or `Mapping` as `kind` asks."""
    if not isinstance(value, kind):
        raise wrong_type(name, _KINDS[kind], value)
    return value


def checked_path(name: str, value: Any) -> str:
    if not is_path(value):
        raise wrong_type(name, "a path", value)
    return os.fsdecode(value)


def checked_count(name: str, value: Any) -> int:
    if not isinstance(value, Integral):
        raise wrong_type(name, "a whole number", value)
    count = int(value)
    if count < 0:
        raise ValueError(f"{name} must not be negative, but is {count}")
    if count > sys.maxsize:
        raise ValueError(f"{name} is too large: {count}")
    return count


def checked_strings(name: str, values: Any) -> list[str]:
    if isinstance(values, str | bytes) or not isinstance(values, Collection):
        raise wrong_type(name, "a list of strings", values)
    return [checked(f"each of {name}", value, str) for value in values]


def check_keywords(function: str, given: Mapping[str, Any], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def thread_count(threads: int | None) -> int:
    """By default, one for each core that this process may use."""
    if threads is None:
        usable = getattr(os, "sched_getaffinity", None)
        return min(len(usable(0)) if usable else os.cpu_count() or 1, _MAX_THREADS)
    count = checked_count("threads", threads)
    if not 1 <= count <= _MAX_THREADS:
        raise ValueError(f"threads must be from 1 to {_MAX_THREADS}, not {count}")
    return count


def warn(messages: list[str]) -> None:
    """As if from the line that called the caller."""
    for message in messages:
        warnings.warn(message, stacklevel=3)
