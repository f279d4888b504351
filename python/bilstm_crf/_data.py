"""Labelled data, and the other arguments that several functions share."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _native

Path = str | os.PathLike[str]
Example = tuple[Any, Any] | Mapping[str, Any]
Data = Path | Iterable[Example]


def source(data: Data, reading: Mapping[str, Any]) -> _native.Source:
    if isinstance(data, str | os.PathLike):
        return _native.Source(data, **reading)
    lines = (json.dumps(_record(example), ensure_ascii=False, default=_plain) for example in data)
    return _native.Source("\n".join(lines).encode(), **reading)


def _record(example: Example) -> Mapping[str, Any]:
    if isinstance(example, Mapping):
        return dict(example)
    if isinstance(example, str) or not isinstance(example, Sequence) or len(example) != 2:
        raise TypeError(f"expected (tokens, tags), (text, spans) or a dict, not {example!r:.60}")
    text, labels = example
    if not isinstance(text, str):
        return {"tokens": text, "tags": labels}
    if isinstance(labels, Mapping):
        return {"text": text, **labels}
    if len(labels) and isinstance(labels[0], str):
        return {"tokens": list(text), "tags": labels}
    return {"text": text, "label": labels}


def _plain(value: object) -> object:
    """NumPy's arrays and numbers, as JSON can hold them."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"an example cannot hold a {type(value).__name__}")
    return value.tolist()


def thread_count(threads: int | None) -> int:
    """By default, one for each core that this process may use."""
    if threads is None:
        usable = getattr(os, "sched_getaffinity", None)
        return min(len(usable(0)) if usable else os.cpu_count() or 1, 1024)
    if not 1 <= threads <= 1024:
        raise ValueError(f"threads must be from 1 to 1024, not {threads}")
    return threads
