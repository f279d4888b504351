"""A BiLSTM-CRF sequence tagger for entities, parts of speech and word segmentation.

`bilstm_crf.torch` has a CRF layer for PyTorch, and `bilstm_crf.spark` tags DataFrames.
"""

from ._crf import Crf, Gradients
from ._native import VERSION
from ._results import Entity, Epoch, Reading, Scores, Tagged, Token, TypeScores
from ._tagger import Tagger
from ._train import train

__version__ = VERSION
__all__ = [
    "Crf",
    "Entity",
    "Epoch",
    "Gradients",
    "Reading",
    "Scores",
    "Tagged",
    "Tagger",
    "Token",
    "TypeScores",
    "train",
]
