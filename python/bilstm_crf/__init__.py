"""A BiLSTM-CRF sequence tagger for entities, parts of speech and word segmentation.

`bilstm_crf.torch` has a CRF layer for PyTorch, `bilstm_crf.spacy` a component for spaCy, and
`bilstm_crf.spark` tags and masks DataFrames.
"""

import sys

from . import _native
from ._convert import convert
from ._crf import Crf, Gradients
from ._data import ReadOptions
from ._import import import_model
from ._results import (
    CrossValidation,
    Difference,
    Entity,
    Epoch,
    InnerRecall,
    Leaks,
    MatchScores,
    Reading,
    Review,
    Scores,
    Tagged,
    Token,
    TypeLeaks,
    TypeScores,
)
from ._score import score
from ._tagger import Tagger, TagOptions
from ._train import TrainOptions, cross_validate, train

VERSION = _native.VERSION
__version__ = VERSION
__all__ = [
    "Crf",
    "CrossValidation",
    "Difference",
    "Entity",
    "Epoch",
    "Gradients",
    "InnerRecall",
    "Leaks",
    "MatchScores",
    "ReadOptions",
    "Reading",
    "Review",
    "Scores",
    "TagOptions",
    "Tagged",
    "Tagger",
    "Token",
    "TrainOptions",
    "TypeLeaks",
    "TypeScores",
    "convert",
    "cross_validate",
    "import_model",
    "score",
    "train",
]

_native.search_packages_in([folder for folder in sys.path if isinstance(folder, str)])
