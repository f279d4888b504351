"""The `plain` model in PyTorch with pytorch-crf, and its network in ONNX Runtime."""

import json
import statistics
from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils import rnn
from torchcrf import CRF

from corpora import Sentence
from machine import has_bfloat16
from timing import Turn, fastest, timed

from . import batches

UNKNOWN = 0

torch.manual_seed(1)
torch.set_flush_denormal(True)


class Plain(nn.Module):
    """Loads one of our `plain` models, which must have just the tensors that these layers have."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        with safe_open(path, "pt") as file:
            tokens, self.labels = (json.loads(file.metadata()[key]) for key in ("tokens", "labels"))
        self.rows = {token: row for row, token in enumerate(tokens)}
        self.embedding = nn.Embedding(len(tokens), 128)
        self.lstm = nn.LSTM(128, 128, bidirectional=True)
        self.linear = nn.Linear(256, len(self.labels))
        self.crf = CRF(len(self.labels))
        self.dropout = nn.Dropout(0.3)
        self.load_state_dict(load_file(path), strict=True)

    def forward(self, ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Without lengths the LSTM runs over the padding too: not exact, but often faster."""
        inputs = self.dropout(self.embedding(ids))
        if lengths is None:
            states = self.lstm(inputs)[0]
        else:
            packed = self.lstm(rnn.pack_padded_sequence(inputs, lengths))[0]
            states = rnn.pad_packed_sequence(packed)[0]
        emissions: Tensor = self.linear(self.dropout(states))
        return emissions

    def ids(self, batch: list[Sentence]) -> Tensor:
        return pad([[self.rows.get(token, UNKNOWN) for token, _ in s] for s in batch])

    @torch.inference_mode()
    def tag(self, sentences: list[Sentence]) -> list[list[str]]:
        self.eval()
        tags: dict[int, list[str]] = {}
        by_length = sorted(enumerate(sentences), key=lambda pair: len(pair[1]))
        for _, group in groupby(by_length, key=lambda pair: len(pair[1])):
            places, batch = zip(*group, strict=True)
            for place, path in zip(
                places, self.crf.decode(self(self.ids(list(batch)))), strict=True
            ):
                tags[place] = [self.labels[tag] for tag in path]
        return [tags[place] for place in range(len(sentences))]


def pad(rows: list[list[int]]) -> Tensor:
    return rnn.pad_sequence([torch.tensor(row) for row in rows])


def mask_of(lengths: Tensor) -> Tensor:
    return torch.arange(int(lengths.max()))[:, None] < lengths


def finish(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def training(
    path: Path, sentences: list[Sentence], device: str = "cpu", *, bfloat16: bool = False
) -> tuple[str, Turn]:
    """Training steps alone: the batches are made beforehand."""
    model = Plain(path).train().to(device)
    optimizer = torch.optim.Adam(model.parameters(), 0.005, fused=True)
    # oneDNN's LSTM fails in bfloat16 on a processor that lacks it.
    one_dnn = partial(torch.backends.mkldnn.flags, not bfloat16 or has_bfloat16(), allow_tf32=None)

    def turn(count: int, packed: bool) -> Turn:
        steps = []
        for batch in batches(sentences, 32, count):
            gold = pad([[model.labels.index(tag) for _, tag in s] for s in batch])
            lengths = torch.tensor([len(s) for s in batch])
            ids, mask = model.ids(batch).to(device), mask_of(lengths).to(device)
            steps.append((ids, gold.to(device), lengths, mask))

        def train() -> None:
            for ids, gold, lengths, mask in steps:
                optimizer.zero_grad()
                with torch.autocast(device, torch.bfloat16, enabled=bfloat16), one_dnn():
                    emissions = model(ids, lengths if packed else None)
                model.crf(emissions.float(), gold, mask, reduction="token_mean").neg().backward()
                nn.utils.clip_grad_norm_(model.parameters(), 5.0)
                optimizer.step()
            finish(device)

        return timed(train, sum(int(lengths.sum()) for _, _, lengths, _ in steps))

    way, _ = fastest({"packed": turn(4, True), "padded": turn(4, False)})
    return f"PyTorch, {way}{', bfloat16 autocast' * bfloat16}", turn(32, way == "packed")


def onnx_emissions(
    path: Path,
    sentences: list[Sentence],
    sizes: list[int],
    threads: int,
    folder: Path,
    int8: bool = False,
) -> tuple[str, Turn]:
    """From ids to emissions, at the best of these batch sizes. It is not charged for decoding."""
    from . import onnx_runtime

    model = Plain(path).eval()
    graph = folder / "plain.onnx"
    onnx_runtime.export(model, {"ids": model.ids(sentences[:1])}, graph)
    if int8:
        graph = onnx_runtime.quantize(graph, folder / "plain-int8.onnx")
    runtime = onnx_runtime.session(graph, threads)

    def turn(size: int) -> Turn:
        chosen = batches(sentences, size, 4096 // size)
        inputs = [{"ids": model.ids(batch).numpy()} for batch in chosen]
        tokens = sum(len(sentence) for batch in chosen for sentence in batch)
        return timed(lambda: [runtime.run(None, ids) for ids in inputs], tokens)

    return fastest({onnx_runtime.describe(int8, size): turn(size) for size in sizes})


def crf_layer(
    tags: int,
    lengths: list[int],
    decode: bool,
    device: str = "cpu",
    kind: Callable[[int], Any] = CRF,
) -> Turn:
    """The median of a few calls of the layer, as criterion gives the median of ours."""
    layer, mask = kind(tags).to(device), mask_of(torch.tensor(lengths)).to(device)
    emissions = torch.randn(*mask.shape, tags, requires_grad=True, device=device)
    gold = torch.randint(tags, mask.shape, device=device)

    def job() -> None:
        with torch.inference_mode(decode):
            layer.decode(emissions, mask) if decode else layer(emissions, gold, mask).backward()
        finish(device)

    call = timed(job, sum(lengths))
    return lambda: statistics.median(call() for _ in range(5))
