"""The corpora that the benchmarks use, and the files that are made from them.

docs/benchmarks.md gives the layout of the folder.
"""

import json
import random
import re
import subprocess
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

# The paragraphs of People's Daily, January 1998: days 1 to 24, 25 and 26, and 27 to 31.
PARTS = {"train": slice(0, 15767), "dev": slice(15767, 17540), "test": slice(17540, None)}
PARAGRAPH_ID = re.compile(r"^\s*\d{8}-[\d-]+/m")

# Small training sets: the whole corpus, and the step between the sentences that are taken.
SAMPLES = {
    "pd-800": ("pd", 45),
    "pd-200": ("pd", 180),
    "conll-500": ("conll2003", 28),
    "conll-200": ("conll2003", 70),
}

# A sentence is a list of (token, tag); a span is (start, end, label), with the end excluded.
Sentence = list[tuple[str, str]]
Span = tuple[int, int, str]


class Splits(NamedTuple):
    train: Path
    dev: Path | None
    test: Path


def read_documents(path: Path) -> list[list[Sentence]]:
    """A file of columns, divided at each `-DOCSTART-`."""
    documents: list[list[Sentence]] = [[]]
    for block in re.split(r"\n\s*\n", path.read_text("utf-8").strip()):
        rows = [line.split() for line in block.split("\n")]
        if rows[0][0] == "-DOCSTART-":
            documents.append([])
        else:
            documents[-1].append([(row[0], row[-1]) for row in rows])
    return documents


def read_columns(path: Path) -> list[Sentence]:
    return [sentence for document in read_documents(path) for sentence in document]


def columns(sentences: Iterable[Sentence]) -> str:
    return "".join("".join(f"{token}\t{tag}\n" for token, tag in s) + "\n" for s in sentences)


def write(path: Path, text: str) -> Path:
    """Writes a file whole or not at all, so that it can stand for finished work."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4()}.draft")
    draft.write_text(text, "utf-8")
    return draft.replace(path)


def spans(tags: Iterable[str]) -> list[Span]:
    """The entities that tags in BIO or IOB1 stand for."""
    found: list[Span] = []
    for i, tag in enumerate(tags):
        if tag.startswith("I-") and found and found[-1][1:] == (i, tag[2:]):
            found[-1] = (found[-1][0], i + 1, tag[2:])
        elif tag != "O":
            found.append((i, i + 1, tag[2:]))
    return found


def f1(gold: Iterable[list[Span]], predicted: Iterable[list[Span]]) -> float:
    """Entity F1 as a fraction, from the spans of each sentence."""
    pairs = [(set(g), set(p)) for g, p in zip(gold, predicted, strict=True)]
    return 2 * sum(len(g & p) for g, p in pairs) / sum(len(g) + len(p) for g, p in pairs)


def typeset(sentence: Sentence) -> tuple[str, list[Span]]:
    """English tokens as a newspaper prints them, and their entities as character spans."""
    text, ranges = "", []
    in_quotes, space = False, ""
    for token, _ in sentence:
        if token == '"':
            in_quotes = not in_quotes
            token = "“" if in_quotes else "”"
        elif token == "." and text.endswith("."):
            token = ""
        token = "—" if token == "--" else token.replace("'", "’")
        if re.fullmatch(r"[.,;:!?%)”’]*|’(s|m|d|re|ve|ll)|n’t", token, re.IGNORECASE):
            space = ""
        text += space + token
        ranges.append((len(text) - len(token), len(text)))
        space = "" if token in ("(", "“", "$") else " "
    entities = spans(tag for _, tag in sentence)
    return text, [(ranges[start][0], ranges[end - 1][1], label) for start, end, label in entities]


def join_characters(sentence: Sentence) -> tuple[str, list[Span]]:
    """As `typeset`, for Chinese."""
    return "".join(token for token, _ in sentence), spans(tag for _, tag in sentence)


class Corpora:
    """Finds each corpus in `folder`, or makes it in `made` with the help of the binary."""

    def __init__(self, folder: Path, made: Path, binary: Path) -> None:
        self.folder, self.made, self.binary = folder, made, binary

    def splits(self, name: str) -> Splits:
        match name:
            case "conll2003":
                return self._files(name, "eng.train", "eng.testa", "eng.testb")
            case "conll2000":
                return self._files(name, "train.txt", None, "test.txt")
            case "ewt":
                return self._files("ud-en-ewt", *(f"en_ewt-ud-{part}.conllu" for part in PARTS))
            case "resume":
                return self._files(name, *(f"{part}.char.bmes" for part in PARTS))
            case "pku":
                return self._segmentation()
            case "pd":
                return Splits(*map(self._entities, PARTS))
            case "pd-nested":
                return Splits(*(self._entities(part, nested=True) for part in PARTS))
            case "genia" | "litbank":
                return self._files(name, *(f"{part}.jsonl" for part in PARTS))
            case "bc5cdr":
                # It has no labels to train on, only raw text and a dictionary.
                return self._files(name, "raw.txt", "dev.conll", "test.conll")
            case "pd-pos":
                return Splits(*map(self._parts_of_speech, PARTS))
            case _ if name in SAMPLES:
                return self._sample(name)
            case _:
                return self._weakened(name)

    def unlabelled(self, name: str) -> Path | None:
        """The rest of the training text that a sample was taken from, with a sentence a line.

        An article of CoNLL-2003 is one record, so that a teacher reads it whole.
        """
        if name == "bc5cdr":
            return self.splits(name).train
        if name == "conll2003":
            sentences = read_columns(self.splits(name).train)
            lines = (" ".join(token for token, _ in sentence) + "\n" for sentence in sentences)
            return write(self.made / f"{name}-unlabelled.txt", "".join(lines))
        if name not in SAMPLES:
            return None
        whole, _ = SAMPLES[name]
        taken = {tuple(sentence) for sentence in read_columns(self._sample(name).train)}
        space = "" if whole == "pd" else " "
        texts = []
        for document in read_documents(self.splits(whole).train):
            rest = (sentence for sentence in document if tuple(sentence) not in taken)
            texts.append("".join(space.join(token for token, _ in s) + "\n" for s in rest))
        if whole == "pd":
            return write(self.made / f"{name}-unlabelled.txt", "".join(texts))
        records = (json.dumps({"text": text}) + "\n" for text in texts if text)
        return write(self.made / f"{name}-unlabelled.jsonl", "".join(records))

    def dictionary(self, name: str, step: int) -> Path:
        """Every so many lines of it."""
        lines = self._find(f"{name}/dictionary.tsv").read_text("utf-8").splitlines(keepends=True)
        return write(self.made / f"{name}-dictionary-{step}.tsv", "".join(lines[::step]))

    def vectors(self, name: str) -> Path:
        return self._find({"glove": "glove/glove.6B.100d*", "bert": "bert-base-chinese"}[name])

    def transformer(self, name: str) -> str:
        """Its folder if that is among the corpora, and else its name on Hugging Face."""
        on_hub = {"bert-base-NER": "dslim/bert-base-NER"}.get(name, name)
        return str(self.folder / name) if (self.folder / name).is_dir() else on_hub

    def _find(self, pattern: str) -> Path:
        if found := sorted(self.folder.glob(pattern)):
            return found[0]
        raise FileNotFoundError(f"{self.folder / pattern} is missing; see docs/benchmarks.md")

    def _files(self, folder: str, *names: str | None) -> Splits:
        train, dev, test = (f"{folder}/{name}" for name in names)
        return Splits(self._find(train), self._find(dev) if names[1] else None, self._find(test))

    def _paragraphs(self, part: str) -> list[str]:
        lines = self._find("199801.txt").read_text("gb18030").splitlines()
        return [line for line in lines if line.strip()][PARTS[part]]

    def _entities(self, part: str, *, nested: bool = False) -> Path:
        variant = "-nested" if nested else ""
        path = self.made / f"pd{variant}-{part}.conll"
        if not path.exists():
            layout = f"word-pos{variant}"
            command = [str(self.binary), "convert", "-", "--from", layout, "--to", "conll"]
            text = "\n".join(self._paragraphs(part)).encode()
            done = subprocess.run(command, input=text, stdout=subprocess.PIPE, check=True)
            write(path, done.stdout.decode())
        return path

    def _segmentation(self) -> Splits:
        """The bakeoff's test set, after the words of People's Daily."""

        def words(name: str, *parts: str) -> Path:
            lines = (PARAGRAPH_ID.sub("", line) for p in parts for line in self._paragraphs(p))
            text = re.sub(r"\[|/[A-Za-z]+(\][a-z]+)?", "", "\n".join(lines))
            return write(self.made / f"pku-{name}.seg", text)

        gold = self._find("sighan2005-pku/pku_test_gold.utf8").read_text("utf-8")
        test = write(self.made / "pku-test.seg", gold)
        return Splits(words("train", "train", "test"), words("dev", "dev"), test)

    def _parts_of_speech(self, part: str) -> Path:
        """The words of People's Daily with their parts of speech, as columns."""
        text = "".join(PARAGRAPH_ID.sub("", line) + "\n" for line in self._paragraphs(part))
        text = re.sub(r"(?<=[。！？]/w)\s", "\n", re.sub(r"\[(?!/)|\][a-z]+", "", text))
        lines = (re.findall(r"(\S+)/(\w+)", line) for line in text.splitlines())
        return write(self.made / f"pd-pos-{part}.conll", columns(filter(None, lines)))

    def _sample(self, name: str) -> Splits:
        corpus, step = SAMPLES[name]
        whole = self.splits(corpus)
        train = read_columns(whole.train)[::step][: int(name.split("-")[1])]
        return whole._replace(train=write(self.made / f"{name}.conll", columns(train)))

    def _weakened(self, name: str) -> Splits:
        """People's Daily with half of the tags of its training sentences hidden."""
        whole = self.splits("pd")
        blank = {"pd-unknown": "?", "pd-outside": "O"}[name]
        draw = random.Random(1).random
        train = read_columns(whole.train)
        train = [[(token, blank if draw() < 0.5 else tag) for token, tag in s] for s in train]
        return whole._replace(train=write(self.made / f"{name}.conll", columns(train)))
