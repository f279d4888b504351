"""A drop-in for pytorch-crf's layer: `from bilstm_crf.torch import CRF`."""

from ._decoder import Decoder
from ._layer import CRF

__all__ = ["CRF", "Decoder"]
