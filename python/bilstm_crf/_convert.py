"""Labelled data in another format or scheme."""

import warnings

from typing_extensions import Unpack

from . import _native
from ._arguments import check_keywords, checked
from ._data import Data, ReadOptions, source


def convert(
    data: Data,
    to: str,
    *,
    scheme: str | None = None,
    whole_records: bool = False,
    as_predictions: bool = False,
    task: str | None = None,
    tokenizer: str | None = None,
    **reading: Unpack[ReadOptions],
) -> str:
    """The text of a file that has this data in another format.

    Args:
        data: As for `train`. It may also be the results of `Tagger.tag`.
        to: `conll`, `conllu`, `word-pos`, `segmented`, `csv`, `jsonl`, `doccano` or `label-studio`.
        scheme: `bio`, `iob1`, `bioes`, `bmes` or `bilou`; by default the data's own.
        whole_records: Whether a record stays in one piece. Either way its other fields are kept.
        as_predictions: For Label Studio and doccano, whether the spans are guesses to review, and
            not finished annotations. The results of `Tagger.tag` always are.
        task: As for `train`.
        tokenizer: As for `train`.
    """
    check_keywords("convert", reading, ReadOptions.__annotations__)
    options = {
        "to": checked("to", to, str),
        "scheme": None if scheme is None else checked("scheme", scheme, str),
        "task": None if task is None else checked("task", task, str),
        "tokenizer": None if tokenizer is None else checked("tokenizer", tokenizer, str),
        "whole_records": bool(whole_records),
        "as_predictions": bool(as_predictions),
    }
    text, messages = _native.convert(source(data, reading), options)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return text
