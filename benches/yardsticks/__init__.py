"""The programs that peers.py runs beside ours, a module each, set up to be as fast as they go."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

# Does some work, and gives its rate.
Turn = Callable[[], float]


def timed(job: Callable[[], object], amount: float) -> Turn:
    def turn() -> float:
        start = time.perf_counter()
        job()
        return amount / (time.perf_counter() - start)

    return turn


def fastest(turns: dict[str, Turn]) -> tuple[str, Turn]:
    """The quickest of several ways to do a job. Trying them also warms them up."""
    return max(turns.items(), key=lambda way: max(way[1](), way[1]()))


def batches(sentences: Sequence[list[T]], size: int, count: int) -> list[list[list[T]]]:
    """Batches with next to no padding, longest sentence first, spread evenly over all lengths."""
    ordered = sorted(sentences, key=len, reverse=True)
    every = [ordered[i : i + size] for i in range(0, len(ordered), size)]
    count = min(count, len(every))
    return [every[(2 * i + 1) * len(every) // (2 * count)] for i in range(count)]
