"""How the benchmark scripts time things."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Does some work, and gives its rate.
Turn = Callable[[], float]

# The batch of the criterion benchmarks.
LENGTHS = [80 - 70 * i // 31 for i in range(32)]


def timed(job: Callable[[], object], amount: float) -> Turn:
    def turn() -> float:
        start = time.perf_counter()
        job()
        return amount / (time.perf_counter() - start)

    return turn


def side_by_side(turn: Turn, count: int) -> Turn:
    """The summed rate of so many turns at once, each of which runs a process."""

    def all_at_once() -> float:
        with ThreadPoolExecutor(count) as pool:
            return sum(pool.map(lambda _: turn(), range(count)))

    return all_at_once


def fastest(turns: dict[str, Turn]) -> tuple[str, Turn]:
    """The quickest of several ways to do a job. Trying them also warms them up."""
    return max(turns.items(), key=lambda way: max(way[1](), way[1]()))


def alternate(rounds: int, *turns: Turn) -> list[float]:
    """The best rate of each. They take turns, so that a noisy spell falls on all alike."""

    def after_a_rest(turn: Turn) -> float:
        time.sleep(0.2)  # The threads of the one before spin for a while after their work.
        return turn()

    rates = [[after_a_rest(turn) for turn in turns] for _ in range(rounds)]
    return [max(column) for column in zip(*rates, strict=True)]


def criterion(
    program: str | Path, name: str, amount: int, variables: dict[str, str], once: bool = False
) -> Turn:
    """One of the benchmarks of `cargo bench`, briefly. With `once`, a slow one runs just once."""
    command = [program, "--bench", "--exact", name, "--output-format=bencher"]
    command += ["--warm-up-time=0.2", "--measurement-time=0.5", "--discard-baseline"]
    if once:
        command.append("--quick")

    def turn() -> float:
        environment = os.environ | variables
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if not (median := re.search(r"([\d,]+) ns/iter", done.stdout)):
            sys.exit(f"the benchmark {name} gave no time\n{done.stderr}")
        return 1e9 * amount / int(median[1].replace(",", ""))

    return turn
