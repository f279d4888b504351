from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

__all__ = ["VERSION", "Batch", "Source", "Tagger", "legal_steps", "train"]

VERSION: str

_Path = str | PathLike[str]
_Floats = NDArray[np.floating[Any]]
_Span = tuple[int, int, str, float, int, int]
_Token = tuple[int, int, str, list[float]]
_Outcome = tuple[
    str | None, list[_Span], list[tuple[float, list[_Span]]], list[_Token], float | None
]

@final
class Source:
    def __new__(
        cls,
        place: bytes | _Path,
        *,
        format: str | None = None,
        encoding: str | None = None,
        tag_column: str | None = None,
        offsets: str | None = None,
        overlaps: str = "error",
        labels: Sequence[str] = ...,
        alternatives: bool = False,
    ) -> Source: ...

@final
class Tagger:
    @staticmethod
    def load(path: _Path, device: str) -> Tagger: ...
    @staticmethod
    def from_bytes(bytes: bytes, device: str) -> Tagger: ...
    def to_bytes(self) -> bytes: ...
    def save(self, path: _Path) -> None: ...
    def describe(self) -> tuple[str, list[str], list[str], str, str]: ...
    def with_entries(self, entries: Sequence[tuple[str, str, float | None]]) -> Tagger: ...
    def with_file(self, name: str, bytes: bytes, encoding: str | None) -> Tagger: ...
    def tag(
        self,
        texts: Sequence[str | tuple[list[str], list[str]]],
        pinned: Sequence[Sequence[tuple[int, int, str]]],
        options: dict[str, Any],
    ) -> list[_Outcome]: ...
    def evaluate(self, data: Source, threads: int) -> tuple[str, float, float, list[str]]: ...

@final
class Batch:
    def __new__(
        cls,
        scores: tuple[_Floats, ...],
        mask: NDArray[np.bool_],
        legal: NDArray[np.bool_] | None,
        threads: int,
    ) -> Batch: ...
    def log_partitions(self) -> NDArray[np.float64]: ...
    def losses(self, labels: NDArray[Any]) -> NDArray[np.float64]: ...
    def gradients(
        self, labels: NDArray[Any], weights: Sequence[float]
    ) -> tuple[NDArray[np.float64], _Floats, _Floats, _Floats, _Floats]: ...
    def decode(self) -> list[list[int]]: ...
    def marginals(self) -> _Floats: ...
    def nbest(self, count: int) -> list[list[tuple[list[int], float]]]: ...

def legal_steps(tags: Sequence[str], scheme: str) -> NDArray[np.bool_]: ...
def train(
    data: Source, dev: Source | None, options: dict[str, Any], report: Callable[[str, Any], None]
) -> Tagger: ...
