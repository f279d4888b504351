"""PyTorch's side of the GPU's table, with its default settings, which let cuDNN use TF32."""

import statistics
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn
from torch.nn.utils import rnn

from corpora import Sentence
from timing import LENGTHS, Turn, fastest, timed
from yardsticks import batches, pytorch


def median_rate(job: Callable[[], object], tokens: int, device: str) -> Turn:
    def job_and_wait() -> None:
        job()
        pytorch.finish(device)

    call = timed(job_and_wait, tokens)
    return lambda: statistics.median(call() for _ in range(7))


def bilstm(hidden: int, backward: bool, device: str) -> tuple[str, Turn]:
    """`nn.LSTM` alone, on a packed or a padded batch, whichever is faster."""
    lstm = nn.LSTM(hidden, hidden, bidirectional=True).to(device)
    padded = torch.randn(max(LENGTHS), len(LENGTHS), hidden, device=device)
    packed = rnn.pack_padded_sequence(padded, torch.tensor(LENGTHS))

    def turn(is_packed: bool) -> Turn:
        x = (packed.data if is_packed else padded).clone().requires_grad_(backward)
        inputs = rnn.PackedSequence(x, packed.batch_sizes) if is_packed else x
        dy = torch.randn(*x.shape[:-1], 2 * hidden, device=device)

        def job() -> None:
            with torch.set_grad_enabled(backward):
                y = lstm(inputs)[0]
            if backward:
                torch.autograd.grad(y.data if is_packed else y, [x, *lstm.parameters()], dy)

        return median_rate(job, sum(LENGTHS), device)

    return fastest({"cuDNN, packed": turn(True), "cuDNN, padded": turn(False)})


def tagging(path: Path, sentences: list[Sentence], device: str) -> tuple[str, Turn]:
    """From ids that are on the card to emissions. It is not charged for text or for decoding."""
    model = pytorch.Plain(path).eval().to(device)
    chosen = batches(sentences, 1024, len(sentences))
    inputs = [model.ids(batch).to(device) for batch in chosen]

    @torch.inference_mode()
    def job() -> None:
        for ids in inputs:
            model(ids).cpu()

    return "PyTorch, emissions only", median_rate(job, sum(map(len, sentences)), device)


def save_random_bert(folder: Path, layers: int) -> None:
    """An encoder as wide as BERT base."""
    import transformers

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a"]
    config = transformers.BertConfig(vocab_size=len(pieces), num_hidden_layers=layers)
    transformers.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(pieces))


def bert(folder: Path, half: bool, windows: int, length: int, device: str) -> tuple[str, Turn]:
    """From embedded pieces in the host's memory to the last layer's output there."""
    import transformers

    precision = torch.float16 if half else torch.float32
    model = transformers.BertModel.from_pretrained(folder).eval().to(device, precision)
    embedded = torch.randn(windows, length, model.config.hidden_size)

    @torch.inference_mode()
    def job() -> None:
        model.encoder(embedded.to(device).to(precision))[0].float().cpu()

    name = "transformers, " + ("f16" if half else "f32")
    return name, median_rate(job, windows * length, device)
