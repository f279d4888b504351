"""CRFsuite, on the characters and pairs of characters within two places of each token."""

import json
import time
from pathlib import Path

import pycrfsuite

from corpora import Sentence, f1, spans, write

PARAMETERS = {"c1": 0.05, "c2": 0.01, "max_iterations": 150}


def features(sentence: Sentence) -> list[list[str]]:
    row = ["^", "^", *(token for token, _ in sentence), "$", "$"]
    windows = zip(row, row[1:], row[2:], row[3:], row[4:], strict=False)
    return [
        [f"a{a}", f"b{b}", f"c{c}", f"d{d}", f"e{e}"]
        + [f"A{a}{b}", f"B{b}{c}", f"C{c}{d}", f"D{d}{e}", f"X{b}{d}"]
        for a, b, c, d, e in windows
    ]


class Tagger:
    """Trains once, and keeps the model in `folder` with the processor time that it took."""

    def __init__(self, folder: Path, train: list[Sentence]) -> None:
        model, record = folder / "crfsuite.model", folder / "crfsuite.json"
        if not record.exists():
            start = time.process_time()
            trainer = pycrfsuite.Trainer("lbfgs", PARAMETERS, verbose=False)
            for sentence in train:
                trainer.append(features(sentence), [tag for _, tag in sentence])
            folder.mkdir(parents=True, exist_ok=True)
            trainer.train(str(model))
            write(record, json.dumps({"seconds": time.process_time() - start}))
        self.training_seconds: float = json.loads(record.read_text())["seconds"]
        self.tagger = pycrfsuite.Tagger()
        self.tagger.open(str(model))

    def tag(self, sentences: list[Sentence]) -> list[list[str]]:
        return [self.tagger.tag(features(sentence)) for sentence in sentences]

    def f1(self, sentences: list[Sentence]) -> float:
        gold = (spans(tag for _, tag in sentence) for sentence in sentences)
        return f1(gold, map(spans, self.tag(sentences)))
