"""The rows of peers.py. Each times some of our work beside another program's.

PyTorch reads its settings when it is imported, so each row imports the peers that it needs.
"""

import itertools
import json
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from unicodedata import normalize

import machine
from corpora import Sentence, columns, read_columns, spans, write
from timing import LENGTHS, Turn, side_by_side, timed
from workbench import Bench, tokens

# The products of `plain`, forward and backward: 3 * 2 directions * 2 * (128 + 128) * 512.
FLOP_A_TOKEN = 1_572_864
# Those whose mean `encoder/...` takes, in speed.rs.
ENCODER_LAYERS = range(5, 9)


class Result(NamedTuple):
    job: str
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: str = ""


def rates(job: str, ours: float, peer: str, theirs: float) -> Result:
    return Result(job, f"{ours:,.0f}", peer, f"{theirs:,.0f}", f"{ours / theirs:.2f}")


def cuts_a_run(sentence: Sentence, tags: list[str]) -> bool:
    """Whether an entity starts or ends within a run of Latin letters or digits."""
    in_run = [bool(re.fullmatch("[0-9A-Za-z]", normalize("NFKC", token))) for token, _ in sentence]
    bounds = (bound for start, end, _ in spans(tags) for bound in (start, end))
    return any(0 < at < len(tags) and in_run[at - 1] and in_run[at] for at in bounds)


def parity(bench: Bench) -> Iterator[Result]:
    """pytorch-crf has no masks, so a path of its that breaks one is not compared."""
    from yardsticks import pytorch

    model, test = bench.model("plain"), bench.sentences("pd", "test")
    tagged = bench.run(
        "tag", model, bench.file("pd", "test"), "--from=conll", "--to=conll", keep=True
    )
    ours = [[tag for _, tag in s] for s in read_columns(write(bench.folder / "tagged", tagged))]
    both = zip(test, ours, pytorch.Plain(model).tag(test), strict=True)
    alike = [a == b for sentence, a, b in both if not cuts_a_run(sentence, b)]
    job = f"Sentences tagged alike, of {len(test):,}"
    yield Result(job, f"{sum(alike):,}", "PyTorch's paths that break no mask", f"{len(alike):,}")
    if not all(alike):
        sys.exit("PyTorch tags some sentences differently")


def limit(bench: Bench) -> Iterator[Result]:
    for number_type in ("f32", "int8", "bf16"):
        instructions, turn = bench.limit(number_type)
        if number_type == "bf16" and not instructions:
            continue  # The instruction set in use lacks it.
        (rate,) = bench.alternate(turn)
        yield Result(f"The limit, {number_type}, {instructions}", f"{rate / 1e9:,.0f} GOP/s")


def train(bench: Bench) -> Iterator[Result]:
    from yardsticks import pytorch

    peer, turn = pytorch.training(bench.model("plain"), bench.chinese)
    instructions, loop = bench.limit("f32")
    ours, theirs, flops = bench.alternate(bench.training(precision="f32"), turn, loop)
    yield rates("Training `plain` in f32", ours, peer, theirs)
    peer = f"the limit of {instructions}, {flops / 1e9:.0f} GFLOP/s"
    yield rates("Training `plain` in f32", ours, peer, flops / FLOP_A_TOKEN)


def train_bf16(bench: Bench) -> Iterator[Result]:
    """Where the processor lacks bfloat16, both sides emulate it."""
    from yardsticks import pytorch

    training = partial(pytorch.training, bench.model("plain"), bench.chinese)
    peers = dict([training(), training(bfloat16=True)])
    ours, *theirs = bench.alternate(bench.training(precision="bf16"), *peers.values())
    job = f"Training `plain` in bfloat16{'' if machine.has_bfloat16() else ', emulated'}"
    for peer, rate in zip(peers, theirs, strict=True):
        yield rates(job, ours, peer, rate)


def tag(bench: Bench) -> Iterator[Result]:
    from yardsticks import pytorch

    model = bench.model("plain")
    emissions = partial(pytorch.onnx_emissions, model, bench.chinese, [32, 256], bench.threads)
    peer, peer_turn = emissions(bench.folder)
    int8_peer, int8_peer_turn = emissions(bench.folder, int8=True)
    ours, ours_int8, theirs, theirs_int8 = bench.alternate(
        bench.tagging(model), bench.tagging(bench.quantized("plain")), peer_turn, int8_peer_turn
    )
    yield rates("Tagging with `plain`", ours, peer, theirs)
    yield rates("Tagging with quantized `plain`", ours_int8, "ours in f32", ours)
    yield rates("Tagging with quantized `plain`", ours_int8, peer, theirs)
    yield rates("Tagging with quantized `plain`", ours_int8, int8_peer, theirs_int8)


def one_by_one(bench: Bench) -> Iterator[Result]:
    from yardsticks import pytorch

    model, sample = bench.model("plain"), bench.sentences("pd", "test")[::16]
    text = bench.text("sample", sample)
    library = bench.criterion("tagging/one_by_one", tokens(sample), model=model, text=text)
    _, turn = pytorch.onnx_emissions(model, sample, [1], bench.threads, bench.folder)
    ours, theirs = bench.alternate(library, lambda: statistics.median(turn() for _ in range(3)))
    yield rates("One sentence at a time, with `plain`", ours, "ONNX Runtime", theirs)


def tag_quantized(bench: Bench) -> Iterator[Result]:
    int8, f32 = bench.alternate(
        bench.tagging(bench.quantized("default")), bench.tagging(bench.model("default"))
    )
    yield rates("Tagging with the quantized default model", int8, "ours in f32", f32)


def crfsuite_tagging(bench: Bench, corpus: str = "pd") -> tuple[float, Turn]:
    """Its F1 on the test set, and a turn at tagging that."""
    tagger = bench.crfsuite(corpus)
    test = bench.sentences("pd", "test")
    return tagger.f1(test), timed(partial(tagger.tag, test), tokens(test))


def at_f1(name: str, score: float) -> str:
    return f"{name}, at F1 {100 * score:.2f}"


def tag_default(bench: Bench) -> Iterator[Result]:
    models = {"default": bench.model("default"), "quantized default": bench.quantized("default")}
    score, turn = crfsuite_tagging(bench)
    theirs, *ours = bench.alternate(turn, *(bench.tagging(model, 1) for model in models.values()))
    for (name, model), rate in zip(models.items(), ours, strict=True):
        job = at_f1(f"Tagging with the {name} model on one thread", bench.f1(model, "test"))
        yield rates(job, rate, at_f1("CRFsuite", score), theirs)


def tag_small(bench: Bench) -> Iterator[Result]:
    model = bench.quantized("small")
    score, turn = crfsuite_tagging(bench)
    ours, theirs = bench.alternate(bench.tagging(model, 1), turn)
    job = at_f1("Tagging with a small quantized model on one thread", bench.f1(model, "test"))
    yield rates(job, ours, at_f1("CRFsuite", score), theirs)


def time_to_match(bench: Bench) -> Iterator[Result]:
    """The shortest training that is as good as CRFsuite on dev. Both are then scored on test."""
    crfsuite = bench.crfsuite()
    dev = crfsuite.f1(bench.sentences("pd", "dev"))
    test = crfsuite.f1(bench.sentences("pd", "test"))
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
    theirs = crfsuite.training_seconds
    peer = at_f1("CRFsuite", test)
    yield Result(job, f"{seconds:.0f} s", peer, f"{theirs:.0f} s", f"{theirs / seconds:.2f}")


def encoder(bench: Bench) -> Iterator[Result]:
    from yardsticks import batches, bert

    chosen = batches(bench.chinese, 16, 8)
    sentences = list(itertools.chain(*chosen))
    text = bench.text("encoder", sentences)
    name = bench.options.transformer
    ours = partial(
        bench.criterion, amount=tokens(sentences), once=True, transformer=name, text=text
    )
    theirs = partial(bert.onnx_encoder, name, ENCODER_LAYERS, chosen, bench.threads, bench.folder)
    peer, peer_turn = theirs(int8=False)
    int8_peer, int8_peer_turn = theirs(int8=True)
    ours_int8, ours_f32, theirs_f32, theirs_int8 = bench.alternate(
        ours("encoder/int8"), ours("encoder/f32"), peer_turn, int8_peer_turn
    )
    job = f"The encoder, {ENCODER_LAYERS[-1]} layers"
    yield rates(f"{job}, int8", ours_int8, int8_peer, theirs_int8)
    yield rates(f"{job}, int8", ours_int8, peer, theirs_f32)
    yield rates(f"{job}, f32", ours_f32, peer, theirs_f32)


def train_800(bench: Bench) -> Iterator[Result]:
    from yardsticks import bert

    name = bench.options.transformer
    command = ("train", bench.file("pd-800", "train"), "--transformer", name)
    ours = 1 / timed(partial(bench.run, *command, "-o", bench.folder / "timed.model"), 1)()
    if bench.quick:
        theirs = bert.FineTuning(name, bench.sentences("pd-800", "train")).estimate_seconds()
        peer = "Fine-tuning in PyTorch, estimated"
    else:
        theirs, score = fine_tuned(bench)
        peer = at_f1("Fine-tuning in PyTorch", score)
    job = "Training with a transformer on 800 sentences"
    yield Result(job, f"{ours:.0f} s", peer, f"{theirs:.0f} s", f"{theirs / ours:.2f}")


def fine_tuned(bench: Bench) -> tuple[float, float]:
    """The seconds that fine-tuning BERT takes, and its F1. It runs once."""
    from yardsticks import bert

    record = bench.folder / "fine-tuned.json"
    if not record.exists():
        tuning = bert.FineTuning(bench.options.transformer, bench.sentences("pd-800", "train"))
        seconds = tuning.run()
        write(record, json.dumps([seconds, tuning.f1(bench.sentences("pd", "test"))]))
    seconds, score = json.loads(record.read_text())
    return seconds, score


def tag_student(bench: Bench) -> Iterator[Result]:
    """All learn from the same 800 sentences. It also records the points for chart.py."""
    from yardsticks import bert

    student, teacher, default = map(bench.model, ("student", "teacher", "default-800"))
    crfsuite_score, crfsuite_turn = crfsuite_tagging(bench, "pd-800")
    bert_score = bench.options.bert_f1 / 100 if bench.options.bert_f1 else fine_tuned(bench)[1]
    taggers = {
        "Student": (bench.f1(student, "test"), bench.tagging(student)),
        "Default": (bench.f1(default, "test"), bench.tagging(default)),
        "Transformer": (
            bench.f1(teacher, "test"),
            bench.tagging(teacher, every=80 if bench.quick else 20),
        ),
        "Fine-tuned BERT": (bert_score, bert.tagging(bench.options.transformer, bench.chinese)),
        "CRFsuite": (crfsuite_score, crfsuite_turn),
    }
    speeds = bench.alternate(*(turn for _, turn in taggers.values()))
    points = []
    for (name, (score, _)), speed in zip(taggers.items(), speeds, strict=True):
        is_ours = name in ("Student", "Default", "Transformer")
        points.append(
            {"name": name, "ours": is_ours, "f1": round(100 * score, 2), "speed": round(speed)}
        )
        if name != "Student":
            job = at_f1("Tagging with the student", taggers["Student"][0])
            yield rates(job, speeds[0], at_f1(name, score), speed)
    record = {
        "title": "People's Daily entities, from 800 labelled sentences",
        "machine": f"{machine.processor()}, {bench.threads} threads",
        "points": points,
    }
    write(bench.folder / "chart.json", json.dumps(record, indent=2) + "\n")


def quantize(bench: Bench) -> Iterator[Result]:
    for name, corpus in (("default", "pd"), ("english", "conll2003"), ("default-800", "pd")):
        small, whole = bench.quantized(name), bench.model(name)
        small_size, whole_size = small.stat().st_size / 1e6, whole.stat().st_size / 1e6
        job = at_f1(f"The size of `{name}`, quantized", bench.f1(small, "test", corpus))
        peer = at_f1("f32", bench.f1(whole, "test", corpus))
        ratio = f"{whole_size / small_size:.2f}"
        yield Result(job, f"{small_size:.1f} MB", peer, f"{whole_size:.1f} MB", ratio)


def tag_english(bench: Bench) -> Iterator[Result]:
    from yardsticks import bert

    parts = (bench.sentences("conll2003", part) for part in ("train", "dev", "test"))
    sentences = list(itertools.chain(*parts))
    words = write(bench.folder / "english.conll", columns(sentences))
    job = partial(bench.run, "tag", bench.model("english"), words, "--from=conll", "--to=conll")
    folder = bench.options.corpora / "bert-base-NER"
    turn = bert.tagging(str(folder) if folder.is_dir() else "dslim/bert-base-NER", sentences)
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
    ours, theirs = bench.alternate(turn, bench.tagging(bench.model("default")))
    yield rates("`Tagger.tag` in Python, default model", ours, "our command", theirs)


def scaling(job: str, turn: Callable[[Bench, int], Turn], bench: Bench) -> Iterator[Result]:
    """One-thread runs side by side share the cores' caches and clock, but never wait."""
    alone = turn(bench, 1)
    turns = turn(bench, bench.threads), alone, side_by_side(alone, bench.threads)
    many, one, apart = bench.alternate(*turns)
    job = f"{job}, {bench.threads} threads"
    yield rates(job, many, "one thread", one)
    yield rates(job, many, f"{bench.threads} one-thread runs side by side", apart)


def start(bench: Bench) -> Iterator[Result]:
    text = bench.text("first", bench.sentences("pd", "test")[:1])
    turn = timed(partial(bench.run, "tag", bench.model("default"), text), 1)
    seconds = statistics.median(1 / turn() for _ in range(11))
    yield Result(
        "Starting, tagging a sentence and ending, default model", f"{1000 * seconds:.0f} ms"
    )


ROWS: dict[str, Callable[[Bench], Iterator[Result]]] = {
    "limit": limit,
    "train": train,
    "train-bf16": train_bf16,
    "tag": tag,
    "one-by-one": one_by_one,
    "tag-quantized": tag_quantized,
    "quantize": quantize,
    "tag-default": tag_default,
    "tag-small": tag_small,
    "time-to-match": time_to_match,
    "encoder": encoder,
    "train-800": train_800,
    "tag-student": tag_student,
    "tag-english": tag_english,
    "crf-loss": partial(crf, "forward_backward", "CRF loss and gradients"),
    "crf-viterbi": partial(crf, "viterbi", "Viterbi"),
    "python-layer": torch_layer,
    "python-tag": python_tagger,
    "threads-train": partial(scaling, "Training `plain`", Bench.training),
    "threads-step": partial(
        scaling, "A step of it", lambda b, n: b.criterion("training/step", sum(LENGTHS), threads=n)
    ),
    "threads-tag": partial(
        scaling, "Tagging with `plain`", lambda b, n: b.tagging(b.model("plain"), n)
    ),
    "start": start,
    "parity": parity,
}
