"""Trains and tests every model of the accuracy table, and prints the table in Markdown.

    python benches/accuracy.py CORPORA                    all that is not finished yet
    python benches/accuracy.py CORPORA 'pd-800*' resume   some rows
    python benches/accuracy.py CORPORA --table            only the table, with the rows' names

A finished run is kept as one JSON file, and a run that was stopped goes on from its checkpoint.
It needs only the standard library. docs/benchmarks.md gives the layout of CORPORA.
"""

import argparse
import hashlib
import json
import math
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import machine
import robustness
from corpora import Corpora, read_columns, write

Record = dict[str, Any]

# Rough training times, relative to one another. The longest runs start first.
CORPUS_COST = {"pku": 12, "pd-800": 1, "resume": 2, "conll2003": 6, "conll2000": 6, "ewt": 6}
PRESET_COST = {"lample2016": 20.0, "chiu2016": 10.0, "ncrfpp": 8.0, "frozen-gru": 0.4}


@dataclass(frozen=True)
class Run:
    """One training. Rows that name equal runs share them."""

    corpus: str
    vectors: str = ""
    preset: str = ""
    settings: tuple[str, ...] = ()
    seed: int = 1
    transformer: str = ""
    # Whether the raw text of the corpus is given, so that the transformer teaches a student.
    distilled: bool = False
    # In place of labels: a token classifier, or every nth line of the corpus's dictionary.
    classifier: str = ""
    dictionary_step: int = 0
    with_dev: bool = True

    @property
    def name(self) -> str:
        parts = [self.corpus, self.preset, self.vectors, self.transformer]
        parts += ["distilled" * self.distilled, self.classifier]
        parts += [f"dictionary-{self.dictionary_step}"] if self.dictionary_step else []
        parts += [] if self.with_dev else ["no-dev"]
        parts += [*self.settings, f"seed={self.seed}"]
        return ",".join(filter(None, parts)).replace("/", "_")

    @property
    def cost(self) -> float:
        return CORPUS_COST.get(self.corpus, 10) * PRESET_COST.get(self.preset, 1)


@dataclass(frozen=True)
class Row:
    name: str
    test: str
    model: str
    run: Run
    beside: str = ""
    seeds: int = 1
    figure: str = "f1"

    def runs(self, settings: list[str]) -> list[Run]:
        run = replace(self.run, settings=(*self.run.settings, *settings))
        return [replace(run, seed=seed) for seed in range(1, self.seeds + 1)]


def ablation(name: str, test: str, default: Run, epochs: int, vectors: str) -> Iterator[Row]:
    """The default for fewer epochs, with other layers; and with `vectors` in place of its own."""
    brief, test = (f"training.epochs={epochs}",), f"{test}, {epochs} epochs"
    one_way = "encoder.bidirectional=false"
    encoders = {"RNN": ("encoder.kind=rnn", one_way), "LSTM": (one_way,), "BiLSTM": ()}
    heads = {"softmax": ("head.kind=softmax",), "CRF": ()}
    for encoder, first in encoders.items():
        for head, second in heads.items():
            run = replace(default, settings=(*brief, *first, *second))
            yield Row(f"ablation-{name}-{encoder}-{head}".lower(), test, f"{encoder}, {head}", run)
    model = f"BiLSTM, CRF, {'with' if vectors else 'without'} vectors"
    run = replace(default, settings=brief, vectors=vectors)
    yield Row(f"ablation-{name}-vectors", test, model, run)


def over_transformers() -> Iterator[Row]:
    for corpus, (test, transformer) in ENCODED.items():
        run = Run(corpus, transformer=transformer)
        yield Row(f"transformer-{corpus}", test, f"`{transformer}`", run, seeds=3)
        if transformer == ROBERTA:
            model, run = f"`{transformer}`, GloVe", replace(run, vectors="glove")
            yield Row(f"transformer-{corpus}-glove", test, model, run, seeds=3)
    run = Run("pd-800", transformer=CHINESE_BERT, settings=("transformer.precision=f32",))
    yield Row("transformer-pd-800-f32", FEW, f"`{CHINESE_BERT}` in `f32`", run, seeds=3)


def students() -> Iterator[Row]:
    runs = {}
    for corpus in ("pd-800", "pd-200", "conll-500"):
        test, transformer = ENCODED[corpus]
        vectors = "glove" if transformer == ROBERTA else ""
        runs[corpus] = test, Run(corpus, vectors, transformer=transformer, distilled=True)
    taught = Run("conll2003", classifier="bert-base-NER", distilled=True, with_dev=False)
    runs["classifier"] = f"{CONLL}, no labels", taught
    for name, step in (("dictionary", 1), ("dictionary-third", 3)):
        run = Run("bc5cdr", transformer=ROBERTA, distilled=True, with_dev=False)
        runs[name] = f"BC5CDR F1, {name.replace('-', ', a ')}", replace(run, dictionary_step=step)
    for name, (test, run) in runs.items():
        yield Row(f"student-{name}-teacher", test, "teacher", run, figure="teacher_f1")
        yield Row(f"student-{name}", test, "student", run)


def nested() -> Iterator[Row]:
    runs = {
        "LitBank": Run("litbank", transformer=ROBERTA),
        "GENIA": Run("genia", transformer=ROBERTA),
        "People's Daily": Run("pd-nested"),
    }
    figures = {"f1": "F1", "inner_recall": "recall of inner entities"}
    for test, run in runs.items():
        model = f"`{run.transformer}`" if run.transformer else "default"
        for figure, words in figures.items():
            yield Row(
                f"nested-{run.corpus}-{figure}", f"{test}, {words}", model, run, figure=figure
            )


def with_no_dev() -> Iterator[Row]:
    for corpus, test in (("pd-200", PD), ("conll-200", CONLL)):
        run, test = Run(corpus, with_dev=False), f"{test}, 200 sentences"
        yield Row(f"no-dev-{corpus}", test, "default", run, seeds=5)
        run = replace(run, settings=("training.hold_out=0",))
        yield Row(f"no-dev-{corpus}-all", test, "`hold_out=0`", run, seeds=5)


CONLL, PD, FEW = "CoNLL-2003 F1", "People's Daily F1", "People's Daily F1, 800 sentences"
POS = "People's Daily F1, words with parts of speech from raw text"
CHINESE_BERT, ROBERTA = "bert-base-chinese", "roberta-base"
ENCODED = {
    "pd": (PD, CHINESE_BERT),
    "pd-800": (FEW, CHINESE_BERT),
    "pd-200": (f"{PD}, 200 sentences", CHINESE_BERT),
    "resume": ("Résumé F1", CHINESE_BERT),
    "pku": ("PKU segmentation F1", CHINESE_BERT),
    "conll2003": (CONLL, ROBERTA),
    "conll-500": (f"{CONLL}, 500 sentences", ROBERTA),
}
GLOVE, BERT = "default, GloVe", "default, BERT's vectors"
ENGLISH, CHINESE = Run("conll2003", "glove"), Run("pd")
FEW_ENGLISH = Run("conll-500", transformer=ROBERTA)
WIDER = (
    "vectors.size=192",
    "encoder.hidden=160",
    "encoder.dropout=0.4",
    "training.learning_rate=0.005",
)
PAPERS = {
    "ncrfpp": "91.35 Yang and Zhang",
    "lample2016": "90.94 Lample et al.",
    "chiu2016": "91.62 Chiu and Nichols, with lexicons, trained on dev too",
    "huang2015": "88.83 Huang et al., with SENNA vectors",
}
ROBUSTNESS = "Robustness"
TABLES = {
    "Beside published scores": [
        Row("conll", CONLL, GLOVE, ENGLISH, "91.35 NCRF++; 91.29 BERT, measured", seeds=3),
        *(
            Row(f"conll-{preset}", CONLL, f"`{preset}`, GloVe", replace(ENGLISH, preset=preset), by)
            for preset, by in PAPERS.items()
        ),
        Row("chunks", "CoNLL-2000 F1", GLOVE, Run("conll2000", "glove"), "94.46 Huang et al."),
        Row("ewt", "UD EWT accuracy", GLOVE, Run("ewt", "glove"), figure="accuracy"),
        Row("resume", "Résumé F1", "default", Run("resume"), "94.46 Zhang and Yang, word lattice"),
        Row("pku", "PKU segmentation F1", "default", Run("pku"), "96.1 Ma et al., with vectors"),
        Row("pd", PD, "default", CHINESE, "90.23 CRFsuite, measured", seeds=3),
        Row("pd-best", PD, "wider, BERT's vectors", Run("pd", "bert", settings=WIDER)),
        Row("pd-plain", PD, "`plain`", Run("pd", preset="plain"), "89.71 PyTorch, measured"),
        Row("pd-frozen-gru", PD, "`frozen-gru`, BERT's vectors", Run("pd", "bert", "frozen-gru")),
        Row("pd-800", FEW, "default", Run("pd-800"), "63.51 CRFsuite, measured"),
        Row("pd-800-bert", FEW, BERT, Run("pd-800", "bert")),
        Row("pd-pos", POS, "default", Run("pd-pos"), figure="raw_text_f1"),
    ],
    "With a transformer": list(over_transformers()),
    "Distillation": list(students()),
    "Nested entities": list(nested()),
    "Small data": list(with_no_dev()),
    ROBUSTNESS: [
        Row("robust-conll", "CoNLL-2003", "GloVe", ENGLISH, seeds=3),
        Row("robust-conll-500", "500 sentences", f"`{ROBERTA}`", FEW_ENGLISH, seeds=3),
        Row("robust-pd", "People's Daily", "default", CHINESE),
    ],
    "Ablation": [
        *ablation("conll", CONLL, ENGLISH, epochs=6, vectors=""),
        *ablation("pd", PD, CHINESE, epochs=2, vectors="bert"),
    ],
    "Partial labels and calibration": [
        Row("partial-none", PD, "default, every tag given", CHINESE),
        Row("partial-unknown", PD, "default, half of the tags `?`", Run("pd-unknown")),
        Row("partial-outside", PD, "default, the same half `O`", Run("pd-outside")),
        Row("calibration", "People's Daily ECE", "default", CHINESE, figure="calibration_error"),
    ],
}


class Runner:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.corpora = Corpora(options.corpora, options.work / "corpora", options.binary)
        self.threads = options.threads or max(1, (os.cpu_count() or 1) // options.jobs)
        self.deadline = time.monotonic() + options.stop_after

    def record_path(self, run: Run) -> Path:
        folder: Path = self.options.results or self.options.work / "results"
        return folder / f"{run.name}.json"

    def record(self, run: Run) -> Record | None:
        path = self.record_path(run)
        return json.loads(path.read_text("utf-8")) if path.exists() else None

    def stop(self, *_: object) -> None:
        """On Ctrl-C, which reaches the trainings too: start no more of them."""
        self.deadline = -math.inf

    def command(self, *arguments: str | Path) -> list[str]:
        computing = ("--device", self.options.device, "--threads", self.threads)
        return [str(part) for part in (self.options.binary, *arguments, *computing)]

    def output(self, *arguments: str | Path, text: str = "") -> str:
        command = self.command(*arguments)
        done = subprocess.run(
            command, input=text, capture_output=True, encoding="utf-8", check=False
        )
        if done.returncode != 0:
            raise ChildProcessError(done.stderr.strip())
        return done.stdout

    def attempt(self, run: Run) -> bool:
        """Does a run if there is time for it, and tells whether all went well."""
        if time.monotonic() > self.deadline:
            return True
        # A checkpoint is of use only to the program that wrote it.
        program = hashlib.sha256(self.options.binary.read_bytes()).hexdigest()[:12]
        model = self.options.work / "models" / program / run.name / "tagger.model"
        try:
            seconds = self.train(run, model)
            if seconds is None:
                print(f"{run.name}: stopped", file=sys.stderr)
                return True
            record = self.test(run, model)
            record.update(seconds=seconds, program=program)
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"{run.name}: {error}", file=sys.stderr)
            return False
        write(self.record_path(run), json.dumps(record, indent=1) + "\n")
        print(f"{run.name}: {100 * record['f1']:.2f} in {seconds:.0f} s", file=sys.stderr)
        return True

    def train(self, run: Run, model: Path) -> float | None:
        """The seconds that it took over all starts, or None if it was stopped."""
        splits = self.corpora.splits(run.corpus)
        labels = [] if run.classifier or run.dictionary_step else [splits.train]
        command = self.command("train", *labels, "-o", model, "--seed", str(run.seed))
        command += ["--dev", str(splits.dev)] if splits.dev and run.with_dev else []
        if run.transformer:
            command += ["--transformer", self.corpora.transformer(run.transformer)]
        if run.distilled:
            command += ["--unlabelled", str(self.corpora.unlabelled(run.corpus))]
            command += ["--save-teacher", str(model.with_name("teacher.model"))]
        if run.classifier:
            command += ["--teacher", self.corpora.transformer(run.classifier)]
        if run.dictionary_step:
            command += [
                "--dictionary",
                str(self.corpora.dictionary(run.corpus, run.dictionary_step)),
            ]
        command += ["--preset", run.preset] if run.preset else []
        command += ["--vectors", str(self.corpora.vectors(run.vectors))] if run.vectors else []
        command += [f"--set={setting}" for setting in run.settings]
        clock, log = model.with_name("seconds"), model.with_name("log")
        seconds = 0.0
        if any(model.parent.glob("*.checkpoint*")):
            command.append("--resume")
            seconds = float(clock.read_text())
        write(clock, str(seconds))

        start = time.monotonic()
        with log.open("a") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
            try:
                process.wait(max(0, self.deadline - start))
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
        seconds += time.monotonic() - start
        write(clock, str(seconds))
        if process.returncode == 0:
            return seconds
        if time.monotonic() > self.deadline:
            return None
        raise ChildProcessError("\n".join(log.read_text("utf-8").splitlines()[-3:]))

    def test(self, run: Run, model: Path) -> Record:
        splits = self.corpora.splits(run.corpus)
        record: Record = json.loads(self.output("eval", model, splits.test, "--json"))
        record["inner_recall"] = record.get("inner", {}).get("recall")
        if run.distilled:
            scores = self.output("eval", model.with_name("teacher.model"), splits.test, "--json")
            record["teacher_f1"] = json.loads(scores)["f1"]
        if splits.dev:
            record["dev_f1"] = json.loads(self.output("eval", model, splits.dev, "--json"))["f1"]
        if replace(run, seed=1, settings=()) in (row.run for row in TABLES[ROBUSTNESS]):
            record["rewritten"] = robustness.scores(
                read_columns(splits.test),
                lambda records: self.output("tag", model, "--from", "jsonl", text=records),
            )
        on_cpu = f"{machine.processor()}, {self.threads} thread{'s' * (self.threads > 1)}"
        return record | {
            "device": machine.gpu() if self.options.device == "cuda" else on_cpu,
            "jobs": self.options.jobs,
            "vectors": run.vectors and self.corpora.vectors(run.vectors).name,
            "log": model.with_name("log").read_text("utf-8").splitlines(),
        }


def cells(row: Row, records: list[Record]) -> list[str]:
    """Our figure, with the standard deviation over seeds; the minutes a run; and the device."""
    if not records:
        return ["not run", "", ""]
    scale, digits = (1, 4) if row.figure == "calibration_error" else (100, 2)
    values = [scale * record[row.figure] for record in records]
    figure = f"{statistics.mean(values):.{digits}f}"
    if len(values) > 1:
        figure += f" ± {statistics.stdev(values):.{digits}f} ({len(values)} seeds)"
    minutes = statistics.mean(record["seconds"] for record in records) / 60
    devices = {
        r["device"] + (f", {r['jobs']} runs at once" if r["jobs"] > 1 else "") for r in records
    }
    return [figure, f"{minutes:.1f}", "; ".join(sorted(devices))]


def print_table(title: str, rows: list[Row], runner: Runner) -> None:
    table = [["Row", "Test set", "Model", "Ours", "Beside", "Minutes", "Device"], ["---"] * 7]
    for row in rows:
        records = filter(None, map(runner.record, row.runs(runner.options.set)))
        ours, *cost = cells(row, list(records))
        table.append([f"`{row.name}`", row.test, row.model, ours, row.beside, *cost])
    print(f"## {title}\n", *(f"| {' | '.join(line)} |" for line in table), "", sep="\n")


def print_robustness(rows: list[Row], runner: Runner) -> None:
    """A column for each row that has been run, and a line for each way to rewrite its test set."""
    columns = {}
    for row in rows:
        records = filter(None, map(runner.record, row.runs(runner.options.set)))
        if scores := [record["rewritten"] for record in records if "rewritten" in record]:
            columns[f"{row.test}, {row.model}"] = scores
    print(f"## {ROBUSTNESS}\n")
    robustness.print_table(columns)
    print()


def parse_options() -> argparse.Namespace:
    parser = machine.parser(__doc__, work="target/accuracy")
    add = parser.add_argument
    add("--results", type=Path, help="where finished runs are kept (default: WORK/results)")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--jobs", type=int, default=1, help="how many runs go on at once")
    add("--threads", type=int, help="for each run (default: the cores over the jobs)")
    add("--stop-after", type=float, default=1e6, metavar="SECONDS", help="leaves checkpoints")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for every run")
    add("--seeds", type=int, default=5, help="the most seeds of a row to run")
    add("--table", action="store_true", help="run nothing")
    return parser.parse_intermixed_args()


def main() -> int:
    options = parse_options()
    names = machine.select([row.name for rows in TABLES.values() for row in rows], options.rows)
    tables = {title: [r for r in rows if r.name in names] for title, rows in TABLES.items()}
    chosen = [row for rows in tables.values() for row in rows]
    runs = {run for row in chosen for run in row.runs(options.set)[: options.seeds]}

    runner = Runner(options)
    pending = [run for run in runs if not options.table and runner.record(run) is None]
    pending.sort(key=lambda run: (-run.cost, run.seed, run.name))
    if pending:
        machine.require(options.binary)
    signal.signal(signal.SIGINT, runner.stop)
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = list(pool.map(runner.attempt, pending))
    for title, rows in tables.items():
        if rows and title == ROBUSTNESS:
            print_robustness(rows, runner)
        elif rows:
            print_table(title, rows, runner)
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
