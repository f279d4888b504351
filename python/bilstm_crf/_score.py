"""Any tagger's predictions against gold tags."""

from typing import Literal

from typing_extensions import Unpack

from . import _native
from ._arguments import check_keywords, checked, is_path, thread_count, warn
from ._data import Data, ReadOptions, source
from ._results import MatchScores

# The options that are about the tags, and not about the layout of one file.
_SHARED_OPTIONS = ("labels", "rename", "tag_names")


def score(
    gold: Data,
    predicted: Data | None = None,
    *,
    strict: bool = False,
    task: Literal["spans", "labels", "segmentation"] | None = None,
    **reading: Unpack[ReadOptions],
) -> MatchScores:
    """Scores predictions against gold tags for the same text. Each is given as for `train`.

    Args:
        gold: With no `predicted`, a file of columns that ends with the gold and the predicted tags.
        strict: Counts only the spans that are legal in the gold's scheme, and not as `conlleval`.
        task: What the tags stand for. By default it is told from the gold.
    """
    check_keywords("score", reading, ReadOptions.__annotations__)
    if task is not None:
        checked("task", task, str)
    own = {key: value for key, value in reading.items() if key in _SHARED_OPTIONS}
    other = None if predicted is None else source(predicted, reading if is_path(predicted) else own)
    report, messages = _native.score(
        source(gold, reading), other, bool(strict), task, thread_count(None)
    )
    warn(messages)
    return MatchScores._of(report)
