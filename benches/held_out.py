"""Measures what `train` promises with no optional flag, and prints two tables in Markdown.

    python benches/held_out.py CORPORA            both
    python benches/held_out.py CORPORA articles   the printed score, beside that on other articles
    python benches/held_out.py CORPORA 'init-*'   the old types, after --init has added a new one

It needs only the standard library. docs/benchmarks.md gives the layout of CORPORA.
"""

import json
import random
import re
import statistics
import subprocess
from pathlib import Path

import machine
from corpora import Corpora, columns, read_columns, read_documents, write

SAMPLES, ARTICLES, SENTENCES = 4, 35, 100
OLD_TYPES = ("PER", "LOC", "ORG")
# The corpus, the type that the old model lacks, and its vectors.
ADDED = {"init-pd": ("pd", "T", ""), "init-conll": ("conll2003", "MISC", "glove")}


class Bench:
    def __init__(self, corpora: Path, work: Path, binary: Path) -> None:
        self.corpora = Corpora(corpora, work / "corpora", binary)
        self.work, self.binary = work, binary

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        command = [str(part) for part in (self.binary, *arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True)

    def f1(self, model: Path, test: Path, *types: str) -> float:
        """In percent, over these types, or else over all."""
        found = json.loads(self.run("eval", model, test, "--json").stdout)["types"]
        counts = [found[name] for name in types or found]
        return float(
            200
            * sum(c["correct"] for c in counts)
            / sum(c["gold"] + c["predicted"] for c in counts)
        )

    def articles(self, marks: bool) -> str:
        """Random articles of CoNLL-2003's training set are learnt, and all its others tested."""
        whole = [d for d in read_documents(self.corpora.splits("conll2003").train) if d]
        mark, model = "-DOCSTART-\tO\n\n" * marks, self.work / "articles.model"
        printed, true = [], []
        for seed in range(SAMPLES):
            drawn = set(random.Random(seed).sample(range(len(whole)), ARTICLES))
            train, test = (
                write(self.work / name, "".join(mark + columns(d) for d in documents))
                for name, documents in {
                    "articles.conll": [d for i, d in enumerate(whole) if i in drawn],
                    "others.conll": [d for i, d in enumerate(whole) if i not in drawn],
                }.items()
            )
            last_line = self.run("train", train, "-o", model).stderr.splitlines()[-1]
            printed.append(float(re.findall(r"F1 ([\d.]+)", last_line)[0]))
            true.append(self.f1(model, test))
        gaps = ", ".join(f"{a - b:+.1f}" for a, b in zip(printed, true, strict=True))
        means = (f"{statistics.mean(scores):.1f}" for scores in (printed, true))
        return f"| {'yes' if marks else 'no'} | {' | '.join(means)} | {gaps} |"

    def added_type(self, row: str) -> list[str]:
        """The new sentences are an even sample of the training set."""
        corpus, added, vectors = ADDED[row]
        train, dev, test = self.corpora.splits(corpus)
        old, new = self.work / f"{row}-old.model", self.work / f"{row}-new.model"
        if not old.exists():
            more = ["--vectors", str(self.corpora.vectors(vectors))] if vectors else []
            self.run(
                "train", train, f"--dev={dev}", "--labels", ",".join(OLD_TYPES), "-o", old, *more
            )
        sentences = read_columns(train)
        sample = sentences[:: len(sentences) // SENTENCES][:SENTENCES]
        marked = ([(t, tag if tag[2:] == added else "O") for t, tag in s] for s in sample)
        few = write(self.work / f"{row}.conll", columns(marked))

        def line(name: str, model: Path) -> str:
            scores = (self.f1(model, test, *OLD_TYPES), self.f1(model, test, added))
            return f"| {corpus}, {added} | {name} | {scores[0]:.2f} | {scores[1]:.2f} |"

        lines = [line("the old model", old)]
        for flags in ([], ["--unmarked", "outside"]):
            self.run("train", few, "--init", old, "-o", new, *flags)
            lines.append(line(f"`{' '.join(['--init', *flags])}`", new))
        return lines


def main() -> None:
    options = machine.parser(__doc__, work="target/held-out").parse_intermixed_args()
    rows = machine.select(["articles", *ADDED], options.rows)
    machine.require(options.binary)
    bench = Bench(options.corpora, options.work, options.binary)
    if "articles" in rows:
        print("| Document marks | Printed F1 | On other articles | Each sample's gap |")
        print("|---|---|---|---|", *map(bench.articles, (True, False)), "", sep="\n")
    if added := [row for row in ADDED if row in rows]:
        print("| Corpus and new type | Model | F1 of the old types | Of the new type |")
        print("|---|---|---|---|", *(a for row in added for a in bench.added_type(row)), sep="\n")


if __name__ == "__main__":
    main()
