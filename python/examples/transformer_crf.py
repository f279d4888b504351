"""Fine-tunes a Hugging Face encoder with a CRF on top, on a CoNLL file in BIO or IOB1.

    python python/examples/transformer_crf.py eng.train eng.testa --sentences 1000 --output tuned

It saves the model in that folder, loads it again, and tags a sentence with it.

A word is cut into pieces, and only its first piece has a tag. The layer takes that mask as it is.
"""

import argparse
import json
import random
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from bilstm_crf.torch import CRF

Sentence = tuple[list[str], list[str]]


def read(path: Path) -> Iterator[Sentence]:
    """The words of each sentence, and their tags in BIO."""
    for block in re.split(r"\n\s*\n", path.read_text("utf-8-sig").strip()):
        rows = [line.split() for line in block.splitlines() if not line.startswith("-DOCSTART-")]
        tags = [row[-1] for row in rows]
        for i, tag in enumerate(tags):
            if tag.startswith("I-") and (i == 0 or tags[i - 1][2:] != tag[2:]):
                tags[i] = "B" + tag[1:]
        if rows:
            yield [row[0] for row in rows], tags


def entities(tags: list[str]) -> set[tuple[int, int, str]]:
    spans = re.finditer("BI*", "".join(tag[0] for tag in tags))
    return {(*span.span(), tags[span.start()][2:]) for span in spans}


def opened_words(words: list[int | None]) -> list[int | None]:
    """From the word of each piece, the same with `None` for all but a word's first piece."""
    return [None if word == before else word for before, word in pairwise([None, *words])]


class Tagger(nn.Module):
    def __init__(self, name: str, labels: list[str]) -> None:
        super().__init__()
        self.labels = labels
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name)
        self.encoder = AutoModel.from_pretrained(name)
        self.linear = nn.Linear(self.encoder.config.hidden_size, len(labels))
        self.crf = CRF(len(labels), batch_first=True, labels=labels, scheme="bio")

    def save(self, folder: Path) -> None:
        self.tokenizer.save_pretrained(folder)
        self.encoder.save_pretrained(folder)
        (folder / "labels.json").write_text(json.dumps(self.labels))
        head = {"linear": self.linear.state_dict(), "crf": self.crf.state_dict()}
        torch.save(head, folder / "head.pt")

    @classmethod
    def load(cls, folder: Path) -> "Tagger":
        model = cls(str(folder), json.loads((folder / "labels.json").read_text()))
        head = torch.load(folder / "head.pt")
        model.linear.load_state_dict(head["linear"])
        model.crf.load_state_dict(head["crf"])
        return model.eval()

    def emissions(self, batch: list[Sentence]) -> tuple[Tensor, list[list[int | None]]]:
        """The scores of each piece, and the word that it opens, if any."""
        words = [words for words, _ in batch]
        pieces = self.tokenizer(
            words, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt"
        )
        opens = [opened_words(pieces.word_ids(i)) for i in range(len(batch))]
        return self.linear(self.encoder(**pieces).last_hidden_state), opens

    def forward(self, batch: list[Sentence]) -> Tensor:
        emissions, opens = self.emissions(batch)
        rows = []
        for (_, tags), words in zip(batch, opens, strict=True):
            rows.append([-100 if word is None else self.labels.index(tags[word]) for word in words])
        gold = torch.tensor(rows)
        likelihood: Tensor = self.crf(emissions, gold, gold != -100, reduction="token_mean")
        return -likelihood

    @torch.inference_mode()
    def tag(self, batch: list[Sentence]) -> list[list[str]]:
        emissions, opens = self.emissions(batch)
        mask = torch.tensor([[word is not None for word in own] for own in opens])
        found = []
        paths = self.crf.decode(emissions, mask)
        for (words, _), own, path in zip(batch, opens, paths, strict=True):
            # A word with no piece, or past the encoder's last position, stays outside.
            tags = ["O"] * len(words)
            for word, tag in zip((word for word in own if word is not None), path, strict=True):
                tags[word] = self.labels[tag]
            found.append(tags)
        return found


def batches(sentences: list[Sentence], size: int = 16) -> list[list[Sentence]]:
    ordered = sorted(sentences, key=lambda sentence: len(sentence[0]))
    return [ordered[i : i + size] for i in range(0, len(ordered), size)]


def f1(model: Tagger, sentences: list[Sentence]) -> float:
    right = total = 0
    for batch in batches(sentences):
        for (_, tags), found in zip(batch, model.tag(batch), strict=True):
            right += 2 * len(entities(tags) & entities(found))
            total += len(entities(tags)) + len(entities(found))
    return 100 * right / max(total, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--model", default="distilbert/distilbert-base-uncased")
    parser.add_argument("--sentences", type=int, help="use only so many of each file")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--output", type=Path, default=Path("transformer-crf"), help="a folder")
    parser.add_argument(
        "--text", default="Ada Lovelace left London for Oslo .", help="to be tagged"
    )
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)

    random.seed(1)
    torch.manual_seed(1)
    files = (list(read(path)) for path in (options.train, options.dev))
    train, dev = (random.sample(whole, len(whole))[: options.sentences] for whole in files)
    model = Tagger(options.model, sorted({tag for _, tags in train for tag in tags}))
    # The new layers start from nothing, so they learn faster than the encoder.
    new = {"params": [*model.linear.parameters(), *model.crf.parameters()], "lr": 3e-3}
    optimizer = torch.optim.AdamW([{"params": model.encoder.parameters()}, new], 5e-5, fused=True)

    steps = batches(train)
    for epoch in range(1, options.epochs + 1):
        model.train()
        total = 0.0
        for batch in random.sample(steps, len(steps)):
            optimizer.zero_grad()
            loss = model(batch)
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}  loss {total / len(steps):.4f}  dev F1 {f1(model.eval(), dev):.2f}")

    model.save(options.output)
    words = options.text.split()
    (tags,) = Tagger.load(options.output).tag([(words, [])])
    print(" ".join(f"{word}/{tag}" for word, tag in zip(words, tags, strict=True)))


if __name__ == "__main__":
    main()
