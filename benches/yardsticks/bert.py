"""BERT: tagging and fine-tuning in PyTorch, and its encoder in ONNX Runtime."""

import random
import time
import unicodedata
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

import machine
from corpora import Sentence, f1, spans
from timing import Turn, fastest, timed

from . import batches

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

# What Chinese BERT's vocabulary lacks.
PUNCTUATION = str.maketrans("“”‘’—…", "\"\"''-.")


def cut(tokenizer: Any, batch: list[Sentence]) -> Any:
    words = [[word for word, _ in sentence] for sentence in batch]
    return tokenizer(
        words,
        is_split_into_words=True,
        padding=True,
        truncation=True,
        max_length=512,
        return_tensors="pt",
    )


def tagging(name: str, sentences: list[Sentence]) -> Turn:
    """From words to the best tag of each piece. It is not charged for loading the model."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForTokenClassification.from_pretrained(name).eval()
    chosen = batches(sentences, 32, 4)

    @torch.inference_mode()
    def tag() -> None:
        for batch in chosen:
            with fastest_floats():
                model(**cut(tokenizer, batch)).logits.argmax(-1)

    return timed(tag, sum(len(sentence) for batch in chosen for sentence in batch))


def fastest_floats() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=machine.has_bfloat16())


class Encoder(nn.Module):
    """The mean of some layers, counted from 1. Those above them do not run."""

    def __init__(self, name: str, layers: range) -> None:
        super().__init__()
        self.first = layers[0]
        self.bert = transformers.AutoModel.from_pretrained(
            name, num_hidden_layers=layers[-1], attn_implementation="eager"
        )

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        states = self.bert(input_ids, attention_mask, output_hidden_states=True).hidden_states
        return torch.stack(states[self.first :]).mean(0)


def onnx_encoder(
    name: str, layers: range, chosen: list[list[Sentence]], threads: int, folder: Path, int8: bool
) -> tuple[str, Turn]:
    """From ids to vectors, with fused operators. It is not charged for cutting into pieces."""
    from onnxruntime.transformers import optimizer

    from . import onnx_runtime

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def inputs(batch: list[Sentence]) -> dict[str, Tensor]:
        pieces = cut(tokenizer, batch)
        return {key: pieces[key] for key in ("input_ids", "attention_mask")}

    graph = folder / f"encoder-{Path(name).name}.onnx"
    int8_graph = graph.with_stem(f"{graph.stem}-int8")
    if not int8_graph.exists():
        example = inputs([chosen[0][0], chosen[-1][-1][:-1]])
        encoder = Encoder(name, layers).eval()
        onnx_runtime.export(encoder, example, graph)
        config = encoder.bert.config
        sizes = (config.num_attention_heads, config.hidden_size)
        fused = optimizer.optimize_model(str(graph), "bert", *sizes, opt_level=0)
        fused.save_model_to_file(str(graph))
        onnx_runtime.quantize(graph, int8_graph)
    runtime = onnx_runtime.session(int8_graph if int8 else graph, threads)

    def turn(whole_batches: list[list[Sentence]], size: int) -> Turn:
        parts = [batch[i : i + size] for batch in whole_batches for i in range(0, len(batch), size)]
        feeds = [{key: ids.numpy() for key, ids in inputs(part).items()} for part in parts]
        tokens = sum(len(sentence) for part in parts for sentence in part)
        return timed(lambda: [runtime.run(None, feed) for feed in feeds], tokens)

    middle = [chosen[len(chosen) // 2]]
    best, _ = fastest({str(size): turn(middle, size) for size in (1, 4, 16)})
    return onnx_runtime.describe(int8, int(best)), turn(chosen, int(best))


class FineTuning:
    """Chinese BERT with a softmax on each token's first piece, by the usual recipe."""

    EPOCHS = 6
    BATCH_SIZE = 16
    IGNORED = -100

    def __init__(self, name: str, sentences: list[Sentence]) -> None:
        torch.manual_seed(1)
        self.sentences = sentences
        self.tags = sorted({tag for sentence in sentences for _, tag in sentence})
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForTokenClassification.from_pretrained(
            name, num_labels=len(self.tags)
        ).train()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 5e-5, fused=True)
        self.epoch = batches(sentences, self.BATCH_SIZE, len(sentences))

    def pieces(self, batch: list[Sentence]) -> Any:
        def fold(token: str) -> str:
            narrow = unicodedata.normalize("NFKC", token) if token.isalnum() else token
            return narrow.translate(PUNCTUATION).lower()

        return cut(self.tokenizer, [[(fold(token), tag) for token, tag in s] for s in batch])

    def step(self, batch: list[Sentence]) -> None:
        pieces = self.pieces(batch)
        labels = torch.full_like(pieces["input_ids"], self.IGNORED)
        for row, sentence in enumerate(batch):
            for i, (_, tag) in enumerate(sentence):
                if span := pieces.word_to_tokens(row, i):
                    labels[row, span.start] = self.tags.index(tag)
        self.optimizer.zero_grad()
        with fastest_floats():
            loss = self.model(**pieces, labels=labels).loss
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()

    def run(self) -> float:
        """Trains, and gives the seconds that it took."""
        steps = self.EPOCHS * len(self.epoch)
        schedule = transformers.get_linear_schedule_with_warmup(self.optimizer, steps // 10, steps)
        draw = random.Random(1)
        start = time.perf_counter()
        for _ in range(self.EPOCHS):
            for batch in draw.sample(self.epoch, len(self.epoch)):
                self.step(batch)
                schedule.step()
        return time.perf_counter() - start

    def estimate_seconds(self) -> float:
        """What `run` would take, from a few steps spread over all lengths."""
        sample = batches(self.sentences, self.BATCH_SIZE, 5)
        self.step(sample[-1])  # The first step allocates the optimizer's state.
        start = time.perf_counter()
        for batch in sample:
            self.step(batch)
        return (time.perf_counter() - start) / len(sample) * self.EPOCHS * len(self.epoch)

    @torch.inference_mode()
    def f1(self, sentences: list[Sentence]) -> float:
        self.model.eval()
        gold, predicted = [], []
        for batch in batches(sentences, 32, len(sentences)):
            pieces = self.pieces(batch)
            with fastest_floats():
                best = self.model(**pieces).logits.argmax(-1).tolist()
            for row, sentence in enumerate(batch):
                places = (pieces.word_to_tokens(row, i) for i in range(len(sentence)))
                predicted.append(spans(self.tags[best[row][p.start]] if p else "O" for p in places))
                gold.append(spans(tag for _, tag in sentence))
        return f1(gold, predicted)
