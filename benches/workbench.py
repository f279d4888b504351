"""The data and models of peers.py, and the ways to run our side."""

import argparse
import json
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import machine
from corpora import Corpora, Sentence, columns, read_columns, write
from timing import Turn, alternate, criterion, timed

if TYPE_CHECKING:
    from yardsticks import crfsuite

# Each model, and what it is trained on.
MODELS = {
    "plain": "`plain`, on People's Daily",
    "default": "the default, on People's Daily",
    "small": "a narrow model, on People's Daily",
    "english": "the default with GloVe, on CoNLL-2003",
    "default-800": "the default, on 800 sentences of People's Daily",
    "teacher": "a model with a transformer, on the 800 sentences",
    "student": "a model that the teacher has taught",
}
SMALL = ["tokens.size=32", "bigrams.size=16", "encoder.hidden=32"]

# What each thread does in a run of `limit/...`; src/math/limit.rs sets it.
LIMIT_OPERATIONS = 3 << 28


def tokens(sentences: list[Sentence]) -> int:
    return sum(map(len, sentences))


class Bench:
    """Each file and model is made when it is first needed."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.threads: int = options.threads
        self.quick: bool = options.quick
        self.corpora = Corpora(options.corpora, options.work / "corpora", options.binary)
        self.folder: Path = options.work / f"every-{options.every}"

    def sentences(self, corpus: str, part: str) -> list[Sentence]:
        return read_columns(getattr(self.corpora.splits(corpus), part))[:: self.options.every]

    def file(self, corpus: str, part: str) -> Path:
        path = self.folder / f"{corpus}-{part}.conll"
        return path if path.exists() else write(path, columns(self.sentences(corpus, part)))

    @cached_property
    def chinese(self) -> list[Sentence]:
        return self.sentences("pd", "train")

    def text(self, name: str, sentences: list[Sentence]) -> Path:
        lines = ("".join(token for token, _ in sentence) + "\n" for sentence in sentences)
        return write(self.folder / f"{name}.txt", "".join(lines))

    def run(self, *arguments: str | Path, threads: int = 0, keep: bool = False) -> str:
        command = [self.options.binary, *arguments, f"--threads={threads or self.threads}"]
        output = subprocess.PIPE if keep else subprocess.DEVNULL
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr.decode())
        return done.stdout.decode() if keep else ""

    def model(self, name: str) -> Path:
        given: Path | None = getattr(self.options, name.replace("-", "_"))
        if given:
            return given
        path = self.folder / f"{name}.model"
        if not path.exists():
            corpus, flags = self.recipe(name)
            print(f"training {path}, once", file=sys.stderr)
            train, dev = self.file(corpus, "train"), self.file(corpus, "dev")
            self.run("train", train, "--dev", dev, "-o", path, *flags)
        return path

    def recipe(self, name: str) -> tuple[str, list[str | Path]]:
        """The corpus and the flags that train a model."""
        match name:
            case "plain":
                return "pd", ["--preset=plain"]
            case "small":
                return "pd", [f"--set={setting}" for setting in SMALL]
            case "english":
                return "conll2003", ["--vectors", self.corpora.vectors("glove")]
            case "default-800":
                return "pd-800", []
            case "teacher":
                return "pd-800", ["--transformer", self.options.transformer]
            case "student":
                text = self.text("train", self.chinese)
                return "pd-800", ["--teacher", self.model("teacher"), "--unlabelled", text]
            case _:
                return "pd", []

    def quantized(self, name: str) -> Path:
        """Made afresh, so that it is what this binary makes."""
        path = self.folder / f"{name}-int8.model"
        dev = self.file("conll2003" if name == "english" else "pd", "dev")
        self.run("quantize", self.model(name), "--dev", dev, "-o", path)
        return path

    def f1(self, model: Path, part: str, corpus: str = "pd") -> float:
        """It is kept under the checksum of the model, since a transformer takes a minute."""

        def evaluate() -> float:
            scores = self.run("eval", model, self.file(corpus, part), "--json", keep=True)
            return float(json.loads(scores)["f1"])

        return self.kept(f"f1-{corpus}-{part}-{zlib.crc32(model.read_bytes()):08x}", evaluate)

    def kept(self, name: str, measure: Callable[[], float]) -> float:
        path = self.folder / f"{name}.json"
        if not path.exists():
            write(path, json.dumps(measure()))
        return float(json.loads(path.read_text()))

    def training(self, threads: int = 0, precision: str = "auto") -> Turn:
        """The whole process, for one epoch of `plain` on a part of the sentences."""
        sample = self.chinese[:: 6 if self.quick else 3]
        train = write(self.folder / "sample.conll", columns(sample))
        dev = write(self.folder / "sample-dev.conll", columns(self.sentences("pd", "dev")[:32]))
        flags = ("--preset=plain", "--epochs=1", f"--set=training.precision={precision}")

        def job() -> None:
            with tempfile.TemporaryDirectory(dir=self.folder) as folder:
                model = Path(folder) / "sample.model"
                self.run("train", train, "--dev", dev, "-o", model, *flags, threads=threads)

        return timed(job, tokens(sample))

    def tagging(self, model: Path, threads: int = 0, every: int = 1) -> Turn:
        """The whole process, from raw text to JSON with scores."""
        sentences = self.chinese[::every]
        text = self.text(f"train-{every}", sentences)
        return timed(partial(self.run, "tag", model, text, threads=threads), tokens(sentences))

    @cached_property
    def criterion_program(self) -> str:
        if self.options.criterion:
            return str(self.options.criterion)
        build = ["cargo", "bench", "--bench=speed", "--no-run", "--message-format=json"]
        messages = map(json.loads, subprocess.check_output(build, cwd=machine.ROOT).splitlines())
        built = (m for m in messages if m.get("executable") and m["target"]["name"] == "speed")
        return str(next(built)["executable"])

    def criterion(
        self, name: str, amount: int, once: bool = False, threads: int = 0, **inputs: object
    ) -> Turn:
        variables = {f"BILSTM_CRF_BENCH_{key.upper()}": str(value) for key, value in inputs.items()}
        variables["RAYON_NUM_THREADS"] = str(threads or self.threads)
        variables["CRITERION_HOME"] = str(self.folder)
        return criterion(self.criterion_program, name, amount, variables, once)

    def limit(self, number_type: str) -> tuple[str, Turn]:
        """The instructions in use, and their operations a second on all threads."""
        listing = [self.criterion_program, "--bench", "--list", f"limit/{number_type}/"]
        name = subprocess.check_output(listing, text=True).partition(":")[0]
        return name.split("/")[-1], self.criterion(name, LIMIT_OPERATIONS * self.threads)

    def alternate(self, *turns: Turn) -> list[float]:
        return alternate(self.options.rounds or (2 if self.quick else 3), *turns)

    def crfsuite(self, corpus: str = "pd") -> "crfsuite.Tagger":
        from yardsticks import crfsuite

        return crfsuite.Tagger(self.folder / f"crfsuite-{corpus}", self.sentences(corpus, "train"))
