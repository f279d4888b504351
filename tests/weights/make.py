"""Writes a small state dictionary in both of PyTorch's formats, for `src/tensors/tests.rs`."""

from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch


class Call:
    """Python's own reader would run this."""

    def __reduce__(self) -> tuple[Any, ...]:
        return print, ("this was run",)


plain = torch.arange(6.0).reshape(2, 3)
state = OrderedDict(
    plain=plain,
    transposed=plain.T,
    last_row=plain[1],
    half=plain.half().T,
    brain=plain.bfloat16(),
    parameter=torch.nn.Parameter(2 * plain),
    ids=torch.arange(4).expand(1, -1),
    call=Call(),
)
folder = Path(__file__).parent
torch.save(state, folder / "zip.bin")
torch.save(state, folder / "pickles.bin", _use_new_zipfile_serialization=False)
