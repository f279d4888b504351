"""Measures the masking of one model: what it leaks, whether the promise holds, and its speed.

    python benches/redaction.py news.model dev.conll test.conll

DEV is the column file that the model was given as --dev. The halvings run the network only once:
this script takes its marginals, and sets the thresholds from each half as docs/redaction.md says.
They count no repeats, so they bound the leak from above. It needs only the standard library.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import machine
from corpora import Sentence, columns, join_characters, read_documents, spans, typeset

RATES = (0.05, 0.02, 0.01)
HIGHEST_THRESHOLD, STEADY_RANK = 0.5, 5
# A file with no document marks is halved in runs of so many sentences.
RUN = 20


class Entity(NamedTuple):
    label: str
    lowest: float
    """The lowest score for its type among its tokens."""
    doubtful: list[dict[str, float]]
    """The scores of each of its tokens that the best path leaves out."""


class Program(NamedTuple):
    binary: Path
    folder: Path

    def output(self, *arguments: str | Path) -> str:
        return subprocess.check_output([self.binary, *arguments], encoding="utf-8")

    def file(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text, "utf-8")
        return self.folder / name

    def seconds(self, *arguments: str | Path) -> float:
        """Processor time, on one thread."""
        before = os.times()
        self.output(*arguments, "--threads=1")
        after = os.times()
        return sum(after[2:4]) - sum(before[2:4])


def with_marks(documents: list[list[Sentence]]) -> str:
    mark = "-DOCSTART-\tO\n\n" if len(documents) > 1 else ""
    return "".join(mark + columns(document) for document in documents if document)


def scores_of(token: dict[str, Any]) -> dict[str, float]:
    by_type: dict[str, float] = {}
    for tag, probability in token["tags"].items():
        if tag != "O":
            by_type[tag[2:]] = by_type.get(tag[2:], 0.0) + probability
    inside = sum(by_type.values())
    return {label: own + (inside - own) ** 2 for label, own in by_type.items()}


def units_of(program: Program, model: Path, path: Path) -> list[list[Entity]]:
    """The entities of the model's types in each document, or each run of sentences."""
    units = read_documents(path)
    if len(units) == 1:
        units = [units[0][start : start + RUN] for start in range(0, len(units[0]), RUN)]
    lines = program.output("tag", model, path, "--from=conll", "--marginals").splitlines()
    answers = (json.loads(line) for line in lines)
    found: list[list[Entity]] = []
    for unit in filter(None, units):
        found.append([])
        for sentence, answer in zip(unit, answers, strict=False):
            for start, end, label in spans(tag for _, tag in sentence):
                tokens = answer["marginals"][start:end]
                scores = [scores_of(token) for token in tokens]
                doubtful = [
                    own
                    for own, token in zip(scores, tokens, strict=True)
                    if not any(e["start"] <= token["start"] < e["end"] for e in answer["entities"])
                ]
                if label in scores[0]:
                    found[-1].append(Entity(label, min(own[label] for own in scores), doubtful))
    return found


def thresholds(entities: list[Entity], rate: float) -> dict[str, float]:
    found = {}
    for label in {entity.label for entity in entities}:
        lowest = sorted(entity.lowest for entity in entities if entity.label == label)
        rank = math.floor(rate * (len(lowest) + 1) + 1e-9)
        if rank < STEADY_RANK:
            raise SystemExit(f"a half has too few of {label} for a threshold of its own")
        found[label] = min(lowest[rank - 1], HIGHEST_THRESHOLD)
    return found


def leak(entities: list[Entity], by_type: dict[str, float]) -> float:
    def shows(token: dict[str, float]) -> bool:
        return all(token[label] < threshold for label, threshold in by_type.items())

    return sum(any(map(shows, entity.doubtful)) for entity in entities) / len(entities)


def check_against_model(model: Path, dev: list[Entity]) -> None:
    """The scores that this script finds on the dev set must be those that the model stores."""
    with model.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    stored = json.loads(header["__metadata__"]["leak_scores"])["types"]
    for label, threshold in thresholds(dev, 0.02).items():
        rank = math.floor(0.02 * (stored[label]["entities"] + 1) + 1e-9)
        own = [*stored[label]["among_all"], *[HIGHEST_THRESHOLD] * rank][rank - 1]
        if not math.isclose(own, threshold, rel_tol=0.02):
            raise SystemExit(f"{label}: the model's threshold is {own}, and DEV gives {threshold}")


def print_halvings(units: list[list[Entity]], count: int) -> None:
    draw = random.Random(1)
    leaks: dict[float, list[float]] = {rate: [] for rate in RATES}
    for _ in range(count):
        draw.shuffle(units)
        first, second = ([e for unit in units[half::2] for e in unit] for half in (0, 1))
        for rate in RATES:
            leaks[rate].append(leak(second, thresholds(first, rate)))
    for rate, own in leaks.items():
        print(
            f"{count} halvings at {rate:.0%}: mean {statistics.mean(own):.2%}, most {max(own):.2%}"
        )


def print_leaks(name: str, report: str) -> None:
    for leaks in json.loads(report)["redaction"]["rates"]:
        types = ", ".join(f"{label} {own['leaked']:.2%}" for label, own in leaks["types"].items())
        promise = "" if leaks["promised"] else ", not promised"
        print(
            f"{name} at {leaks['leak_rate']:.0%}{promise}: {leaks['leaked']:.2%} leak ({types}), "
            f"{leaks['over_masked']:.2%} of other text is hidden"
        )


def main() -> None:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    for name in ("model", "dev", "test"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--binary", type=Path, default=machine.ROOT / "target/release/bilstm-crf")
    parser.add_argument("--halvings", type=int, default=200, help="0 for a model with no --dev")
    parser.add_argument("--rounds", type=int, default=3, help="of the timing")
    options = parser.parse_args()
    machine.require(options.binary)

    documents = read_documents(options.test)
    lower = [[[(token.lower(), tag) for token, tag in s] for s in own] for own in documents]
    sentences = [sentence for document in documents for sentence in document]
    has_words = any(len(token) > 1 for sentence in sentences for token, _ in sentence)
    with tempfile.TemporaryDirectory() as folder:
        program, model = Program(options.binary, Path(folder)), options.model
        small = program.folder / "small.model"
        program.output("quantize", model, "-o", small)
        tests = [("test", model, options.test), ("quantized", small, options.test)]
        if has_words:
            tests.append(("lower case", model, program.file("lower.conll", with_marks(lower))))
        for name, own, data in tests:
            print_leaks(name, program.output("eval", own, data, "--redaction", "--json"))

        if options.halvings:
            dev = units_of(program, model, options.dev)
            check_against_model(model, [entity for unit in dev for entity in unit])
            print_halvings(dev + units_of(program, model, options.test), options.halvings)

        as_text = typeset if has_words else join_characters
        text = program.file("text.txt", "".join(as_text(s)[0] + "\n" for s in sentences))
        for name, own in [("as it is", model), ("quantized", small)] if options.rounds else []:
            rounds = [
                [
                    program.seconds("tag", own, text, f"--to={style}")
                    for style in ("jsonl", "masked")
                ]
                for _ in range(options.rounds)
            ]
            plain, masked = map(min, zip(*rounds, strict=True))
            print(f"speed, {name}: masking is {plain / masked:.2f} times as fast as tagging")


if __name__ == "__main__":
    main()
