"""Times bilstm-crf beside PyTorch, ONNX Runtime, CRFsuite and BERT, and prints the ratios.

    python benches/peers.py CORPORA                     every row
    python benches/peers.py CORPORA train 'crf-*'       some rows
    BILSTM_CRF_SIMD=avx2 python benches/peers.py ...    hold us and PyTorch to AVX2

docs/benchmarks.md gives the method, the packages to install and the layout of CORPORA.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import machine
from corpora import Corpora, Sentence, columns, read_columns, write
from timing import LENGTHS, Turn, alternate, criterion, timed

if TYPE_CHECKING:
    from yardsticks import crfsuite

# These must be set before PyTorch is imported, so the rows import the peers that they need.
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# The products of `plain`, forward and backward: 3 * 2 directions * 2 * (128 + 128) * 512.
FLOP_A_TOKEN = 1_572_864


class Result(NamedTuple):
    job: str
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: str = ""


def rates(job: str, ours: float, peer: str, theirs: float) -> Result:
    return Result(job, f"{ours:,.0f}", peer, f"{theirs:,.0f}", f"{ours / theirs:.2f}")


def tokens(sentences: list[Sentence]) -> int:
    return sum(map(len, sentences))


class Bench:
    """The data, the models and the ways to run our side. Each is made when it is first needed."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.threads: int = options.threads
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

    def train(self, corpus: str, model: Path, *flags: str | Path) -> None:
        train, dev = self.file(corpus, "train"), self.file(corpus, "dev")
        self.run("train", train, "--dev", dev, "-o", model, *flags)

    def model(self, name: str) -> Path:
        path: Path = getattr(self.options, name) or self.folder / f"{name}.model"
        if getattr(self.options, name) is None and not path.exists():
            print(f"training {path}, once", file=sys.stderr)
            if name == "english":
                self.train("conll2003", path, "--vectors", self.corpora.vectors("glove"))
            else:
                self.train("pd", path, *(["--preset=plain"] if name == "plain" else []))
        return path

    def f1(self, model: Path, part: str) -> float:
        scores = self.run("eval", model, self.file("pd", part), "--json", keep=True)
        return float(json.loads(scores)["f1"])

    def training(self, threads: int = 0) -> Turn:
        """The whole process, for one epoch of `plain` on every third sentence."""
        sample = self.chinese[::3]
        train = write(self.folder / "sample.conll", columns(sample))
        dev = write(self.folder / "sample-dev.conll", columns(sample[:32]))
        flags = ("--preset=plain", "--epochs=1", "-o", self.folder / "sample.model")
        job = partial(self.run, "train", train, "--dev", dev, *flags, threads=threads)
        return timed(job, tokens(sample))

    def tagging(self, name: str, threads: int = 0) -> Turn:
        """The whole process, from raw text to JSON with scores."""
        text = self.text("train", self.chinese)
        job = partial(self.run, "tag", self.model(name), text, threads=threads)
        return timed(job, tokens(self.chinese))

    @cached_property
    def criterion_program(self) -> str:
        if self.options.criterion:
            return str(self.options.criterion)
        build = ["cargo", "bench", "--bench=speed", "--no-run", "--message-format=json"]
        messages = map(json.loads, subprocess.check_output(build, cwd=machine.ROOT).splitlines())
        built = (m for m in messages if m.get("executable") and m["target"]["name"] == "speed")
        return str(next(built)["executable"])

    def criterion(self, name: str, amount: int, **inputs: Path) -> Turn:
        variables = {f"BILSTM_CRF_BENCH_{key.upper()}": str(path) for key, path in inputs.items()}
        variables |= {"RAYON_NUM_THREADS": str(self.threads), "CRITERION_HOME": str(self.folder)}
        return criterion(self.criterion_program, name, amount, variables)

    def alternate(self, *turns: Turn) -> list[float]:
        return alternate(self.options.rounds, *turns)

    @cached_property
    def crfsuite(self) -> "crfsuite.Tagger":
        from yardsticks import crfsuite

        return crfsuite.Tagger(self.folder, self.chinese)


def parity(bench: Bench) -> Iterator[Result]:
    from yardsticks import pytorch

    model, test = bench.model("plain"), bench.sentences("pd", "test")
    tagged = bench.run(
        "tag", model, bench.file("pd", "test"), "--from=conll", "--to=conll", keep=True
    )
    ours = [[tag for _, tag in s] for s in read_columns(write(bench.folder / "tagged", tagged))]
    same = sum(a == b for a, b in zip(ours, pytorch.Plain(model).tag(test), strict=True))
    yield Result("Sentences tagged alike", f"{same:,}", "PyTorch, our weights", f"{len(test):,}")
    if same != len(test):
        sys.exit("PyTorch tags some sentences differently")


def train(bench: Bench) -> Iterator[Result]:
    from yardsticks import pytorch

    peer, turn = pytorch.training(bench.model("plain"), bench.chinese)
    ours, theirs, flops = bench.alternate(bench.training(), turn, pytorch.matrix_product())
    yield rates("Training `plain`", ours, peer, theirs)
    limit = f"the limit, at {flops / 1e9:.0f} GFLOP/s"
    yield rates("Training `plain`", ours, limit, flops / FLOP_A_TOKEN)


def tag(bench: Bench) -> Iterator[Result]:
    from yardsticks import pytorch

    peer, turn = pytorch.onnx_emissions(
        bench.model("plain"), bench.chinese, [32, 256], bench.threads
    )
    ours, theirs = bench.alternate(bench.tagging("plain"), turn)
    yield rates("Tagging with `plain`", ours, peer, theirs)


def one_by_one(bench: Bench) -> Iterator[Result]:
    from yardsticks import pytorch

    model, sample = bench.model("plain"), bench.sentences("pd", "test")[::16]
    text = bench.text("sample", sample)
    library = bench.criterion("tagging/one_by_one", tokens(sample), model=model, text=text)
    _, turn = pytorch.onnx_emissions(model, sample, [1], bench.threads)
    ours, theirs = bench.alternate(library, lambda: statistics.median(turn() for _ in range(3)))
    yield rates("One sentence at a time, with `plain`", ours, "ONNX Runtime", theirs)


def tag_default(bench: Bench) -> Iterator[Result]:
    test = bench.sentences("pd", "test")
    turn = timed(partial(bench.crfsuite.tag, test), tokens(test))
    ours, alone, theirs = bench.alternate(
        bench.tagging("default"), bench.tagging("default", 1), turn
    )
    score = bench.f1(bench.model("default"), "test")
    job = f"Tagging with the default model, at F1 {100 * score:.2f}"
    peer = f"CRFsuite, at F1 {100 * bench.crfsuite.f1(test):.2f}"
    yield rates(job, ours, peer, theirs)
    yield rates("The same, on one thread as CRFsuite is", alone, peer, theirs)


def time_to_match(bench: Bench) -> Iterator[Result]:
    """The shortest training that is as good as CRFsuite on dev. Both are then scored on test."""
    dev, test = (bench.crfsuite.f1(bench.sentences("pd", part)) for part in ("dev", "test"))
    model = bench.folder / "brief.model"
    files = (bench.file("pd", "train"), "--dev", bench.file("pd", "dev"), "-o", model)
    for epochs in range(bench.options.first_epochs, 11):
        seconds = 1 / timed(partial(bench.run, "train", *files, f"--epochs={epochs}"), 1)()
        if bench.f1(model, "dev") >= dev:
            break
    else:
        yield Result("Training to CRFsuite's F1", "not in 10 epochs")
        return
    job = f"Training to CRFsuite's F1: {100 * bench.f1(model, 'test'):.2f} after {epochs} epochs"
    theirs = bench.crfsuite.training_seconds
    peer = f"CRFsuite, at F1 {100 * test:.2f}"
    yield Result(job, f"{seconds:.0f} s", peer, f"{theirs:.0f} s", f"{theirs / seconds:.2f}")


def tag_english(bench: Bench) -> Iterator[Result]:
    from yardsticks import bert

    parts = (bench.sentences("conll2003", part) for part in ("train", "dev", "test"))
    sentences = list(itertools.chain(*parts))
    words = write(bench.folder / "english.conll", columns(sentences))
    job = partial(bench.run, "tag", bench.model("english"), words, "--from=conll", "--to=conll")
    turn = bert.tagging(bench.options.corpora / "bert-base-NER", sentences)
    ours, theirs = bench.alternate(timed(job, tokens(sentences)), turn)
    yield rates("Tagging CoNLL-2003 with the default model", ours, "BERT", theirs)


def crf(name: str, job: str, bench: Bench) -> Iterator[Result]:
    from yardsticks import pytorch

    for tags in (9, 17, 45, 128):
        layer = bench.criterion(f"crf/{name}/{tags}", sum(LENGTHS))
        ours, theirs = bench.alternate(layer, pytorch.crf_layer(tags, LENGTHS, name == "viterbi"))
        yield rates(f"{job}, {tags} tags", ours, "pytorch-crf", theirs)


def torch_layer(bench: Bench) -> Iterator[Result]:
    from bilstm_crf.torch import CRF
    from yardsticks import pytorch

    for job, decode in (("loss and gradients", False), ("decoding", True)):
        layer = partial(pytorch.crf_layer, 17, LENGTHS, decode)
        ours, theirs = bench.alternate(layer(kind=CRF), layer())
        yield rates(f"The PyTorch layer, 17 tags, {job}", ours, "pytorch-crf", theirs)


def python_tagger(bench: Bench) -> Iterator[Result]:
    import bilstm_crf

    tagger = bilstm_crf.Tagger.load(bench.model("default"), threads=bench.threads)
    texts = bench.text("train", bench.chinese).read_text("utf-8").splitlines()
    turn = timed(partial(tagger.tag, texts), tokens(bench.chinese))
    ours, theirs = bench.alternate(turn, bench.tagging("default"))
    yield rates("`Tagger.tag` in Python, default model", ours, "our command", theirs)


def scaling(job: str, turn: Callable[[Bench, int], Turn], bench: Bench) -> Iterator[Result]:
    many, one = bench.alternate(turn(bench, bench.threads), turn(bench, 1))
    yield rates(f"{job}, {bench.threads} threads", many, "one thread", one)


def start(bench: Bench) -> Iterator[Result]:
    text = bench.text("first", bench.sentences("pd", "test")[:1])
    turn = timed(partial(bench.run, "tag", bench.model("default"), text), 1)
    seconds = statistics.median(1 / turn() for _ in range(11))
    yield Result(
        "Starting, tagging a sentence and ending, default model", f"{1000 * seconds:.0f} ms"
    )


ROWS: dict[str, Callable[[Bench], Iterator[Result]]] = {
    "train": train,
    "tag": tag,
    "one-by-one": one_by_one,
    "tag-default": tag_default,
    "time-to-match": time_to_match,
    "tag-english": tag_english,
    "crf-loss": partial(crf, "forward_backward", "CRF loss and gradients"),
    "crf-viterbi": partial(crf, "viterbi", "Viterbi"),
    "python-layer": torch_layer,
    "python-tag": python_tagger,
    "threads-train": partial(scaling, "Training `plain`", Bench.training),
    "threads-tag": partial(scaling, "Tagging with `plain`", lambda b, n: b.tagging("plain", n)),
    "start": start,
    "parity": parity,
}


def parse_options() -> argparse.Namespace:
    parser = machine.parser(__doc__, work="target/peers")
    add = parser.add_argument
    add("--threads", type=int, default=2, help="for both sides (default: 2)")
    add("--rounds", type=int, default=3, help="turns of each side; its best counts (default: 3)")
    add("--criterion", type=Path, metavar="PROGRAM", help="default: as `cargo bench` builds it")
    add("--plain", type=Path, metavar="MODEL", help="`plain`, trained on People's Daily")
    add("--default", type=Path, metavar="MODEL", help="the default, trained on People's Daily")
    add("--english", type=Path, metavar="MODEL", help="the default, trained on CoNLL-2003")
    add("--first-epochs", type=int, default=1, metavar="N", help="where time-to-match starts")
    add("--every", type=int, default=1, metavar="N", help="use every Nth sentence, to try it out")
    add("--train-crfsuite", action="store_true", help="do only that, which is needed once")
    return parser.parse_intermixed_args()


def main() -> None:
    options = parse_options()
    names = machine.select(list(ROWS), options.rows)
    machine.require(options.binary)
    bench = Bench(options)
    if options.train_crfsuite:
        print(f"CRFsuite took {bench.crfsuite.training_seconds:.0f} s of processor time")
        return
    simd = os.environ.get("BILSTM_CRF_SIMD", "")
    os.environ |= (AVX2 if simd == "avx2" else {}) | {"OMP_NUM_THREADS": str(options.threads)}

    setting = [machine.processor(), simd, f"{options.threads} threads"]
    setting += [f"one sentence in {options.every}"] if options.every > 1 else []
    print(f"{', '.join(filter(None, setting))}. Tokens a second, where no unit is given.\n")
    print("| Row | Job | Ours | Beside | Theirs | Ratio |\n|---|---|--:|---|--:|--:|", flush=True)
    for name in names:
        for result in ROWS[name](bench):
            print(f"| `{name}` | {' | '.join(result)} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except FileNotFoundError as error:
        sys.exit(str(error))
