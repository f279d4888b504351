"""The programs that peers.py runs beside ours, a module each, set up to be as fast as they go."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def batches(sentences: Sequence[list[T]], size: int, count: int) -> list[list[list[T]]]:
    """Batches with next to no padding, longest sentence first, spread evenly over all lengths."""
    ordered = sorted(sentences, key=len, reverse=True)
    every = [ordered[i : i + size] for i in range(0, len(ordered), size)]
    count = min(count, len(every))
    return [every[(2 * i + 1) * len(every) // (2 * count)] for i in range(count)]
