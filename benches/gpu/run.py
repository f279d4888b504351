"""Tests the GPU code on this machine's card, and times it beside PyTorch on the same card.

Run it from the folder that `pack` builds. It prints a line of JSON for each result, as it comes.
docs/cuda.md has the method.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import machine
from corpora import Sentence, columns, read_columns, write
from timing import LENGTHS, Turn, alternate, timed

Result = dict[str, Any]

HERE = Path(__file__).resolve().parent
# These need the stand-in driver, or compile for other cards.
ELSEWHERE = ["--skip=stand_in", "--skip=_on_sm_"]
# The one fails an allocation on purpose, and the others are too long for a sanitizer.
UNSANITIZED = ["--skip=a_full_gpu", "--skip=any_length", "--skip=many_sent", "--skip=long_sent"]
# The pieces of one call of the transformer.
PIECES = 8192


def test(program: str, sanitizer: str, timeout: float) -> Result:
    command = [str(HERE / program), "--ignored", "cuda", "gpu", "--test-threads=4", *ELSEWHERE]
    if sanitizer:
        command = ["compute-sanitizer", f"--tool={sanitizer}", "--error-exitcode=1", *command]
        command += UNSANITIZED
    result: Result = {"program": program, "sanitizer": sanitizer}
    if sanitizer and not shutil.which(command[0]):
        return result | {"skipped": f"{command[0]} is not installed"}
    start = time.monotonic()
    done = subprocess.run(
        ["timeout", str(timeout), *command], capture_output=True, text=True, check=False
    )
    output = done.stdout + done.stderr
    some_ran = re.search(r"test result: ok\. [1-9]", output) is not None
    result["passed"] = done.returncode == 0 and some_ran
    result["summary"] = re.findall(r"test result: .*|\w+ SUMMARY: .*", output)
    result["seconds"] = round(time.monotonic() - start)
    return result if result["passed"] else result | {"output": output[-6000:]}


def measure(jobs: list[str]) -> dict[str, Result]:
    """Our side: the jobs of main.rs, in one process."""
    lines = subprocess.check_output([HERE / "speed", *jobs], text=True).splitlines()
    return dict(zip(jobs, map(json.loads, lines), strict=True))


def row(job: str, ours: float, peer: str, theirs: float) -> Result:
    """Rates are in tokens a second."""
    rates = {"ours": round(ours), "peer": peer, "theirs": round(theirs)}
    return {"job": job, **rates, "ratio": round(ours / theirs, 2)}


def best(turn: Turn, options: argparse.Namespace) -> float:
    return max(turn() for _ in range(options.rounds))


def time_crf(options: argparse.Namespace, _: Path) -> Iterator[Result]:
    from yardsticks import pytorch

    cases = [(name, tags) for name in ("gradients", "viterbi") for tags in options.tags]
    ours = measure([f"{name},{tags}" for name, tags in cases])
    for (name, tags), measured in zip(cases, ours.values(), strict=True):
        peer = pytorch.crf_layer(tags, LENGTHS, name == "viterbi", options.peer_device)
        rate = sum(LENGTHS) / measured["seconds"]
        yield row(f"CRF {name}, {tags} tags", rate, "pytorch-crf", best(peer, options))


def time_lstm(options: argparse.Namespace, _: Path) -> Iterator[Result]:
    import gpu_peers

    cases = [(name, hidden) for hidden in options.hidden for name in ("forward", "training")]
    ours = measure([f"lstm-{name},{hidden}" for name, hidden in cases])
    for (name, hidden), measured in zip(cases, ours.values(), strict=True):
        peer, turn = gpu_peers.bilstm(hidden, name == "training", options.peer_device)
        rate = sum(LENGTHS) / measured["seconds"]
        yield row(f"BiLSTM of {hidden}, {name}", rate, peer, best(turn, options))


def invented(count: int) -> list[Sentence]:
    draw = random.Random(1)
    tags = ["O", *(f"{role}-{kind}" for kind in "ABCD" for role in "BI")]
    ids = ([int(4000 ** draw.random()) for _ in range(draw.choice(LENGTHS))] for _ in range(count))
    return [[(chr(0x4E00 + i), tags[i % 9]) for i in sentence] for sentence in ids]


def time_plain(options: argparse.Namespace, work: Path) -> Iterator[Result]:
    """Our training is the whole process, with its start, its reading and its checkpoints."""
    import gpu_peers

    from yardsticks import pytorch

    sentences = read_columns(options.train) if options.train else invented(options.sentences)
    tokens = sum(map(len, sentences))
    train = write(work / "train.conll", columns(sentences))
    model = work / "plain.model"
    command = [str(HERE / "bilstm-crf"), "train", str(train), "-o", str(model), "--device=cuda"]
    command += ["--preset=plain", "--set=training.hold_out=0"]
    run = partial(subprocess.run, check=True, capture_output=True)
    run([*command, "--epochs=1"])
    whole = timed(partial(run, [*command, f"--epochs={options.epochs}"]), options.epochs * tokens)
    peer, turn = pytorch.training(model, sentences, options.peer_device)
    ours, theirs = alternate(options.rounds, whole, turn)
    yield row("Training plain, batch 32", ours, peer, theirs)

    lines = ("".join(token for token, _ in sentence) + "\n" for sentence in sentences)
    text = write(work / "text.txt", "".join(lines))
    (measured,) = measure([f"tagging,{model},{text}"]).values()
    peer, turn = gpu_peers.tagging(model, sentences, options.peer_device)
    yield row("Tagging with plain", tokens / measured["seconds"], peer, best(turn, options))


def time_transformer(options: argparse.Namespace, work: Path) -> Iterator[Result]:
    import gpu_peers

    folder = work / "bert"
    gpu_peers.save_random_bert(folder, options.layers)
    cases = [(precision, length) for precision in ("f32", "int8") for length in (64, 512)]
    jobs = [f"transformer,{folder},{options.layers},{p},{PIECES // n},{n}" for p, n in cases]
    for (precision, length), measured in zip(cases, measure(jobs).values(), strict=True):
        half = precision == "int8"
        peer, turn = gpu_peers.bert(folder, half, PIECES // length, length, options.peer_device)
        job = f"Transformer in {precision}, windows of {length}"
        result = row(job, PIECES / measured["seconds"], peer, best(turn, options))
        yield result | {"error beside the CPU": measured["error"]}


TIMINGS = {"crf": time_crf, "lstm": time_lstm, "plain": time_plain, "transformer": time_transformer}
PARTS = ["tests", "sanitizers", *TIMINGS]


def report(result: Result) -> None:
    print(json.dumps(result), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", help=f"of {', '.join(PARTS)}, or speed for the timings; all by default")
    add("--train", type=Path, help="a column file to time training on (default: invented)")
    add("--sentences", type=int, default=36_000, help="how many to invent")
    add("--epochs", type=int, default=10)
    add("--tags", type=int, nargs="+", default=[9, 17, 45, 128])
    add("--hidden", type=int, nargs="+", default=[128, 256, 512])
    add("--layers", type=int, default=12, help="of the transformer")
    add("--rounds", type=int, default=2)
    add("--timeout", type=float, default=600, help="the seconds that a test program may take")
    add("--peer-device", default="cuda", help="cpu, to try this against the stand-in driver")
    options = parser.parse_args()
    parts = set(options.parts or PARTS)
    if unknown := parts - {*PARTS, "speed"}:
        parser.error(f"there is no part {unknown.pop()}")

    report({"gpu": machine.gpu(), "processor": machine.processor()})
    sanitizers = [""] if "tests" in parts else []
    if "sanitizers" in parts:
        sanitizers += ["memcheck", "racecheck"]
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(test, program, sanitizer, options.timeout)
            for sanitizer in sanitizers
            for program in ("unit-tests", "tests")
        ]
        for run in runs:
            report(run.result())
    if not all(run.result().get("passed", True) for run in runs):
        return 1

    with tempfile.TemporaryDirectory() as work:
        for name, timing in TIMINGS.items():
            if parts & {name, "speed"}:
                for result in timing(options, Path(work)):
                    report(result)
    return 0


if __name__ == "__main__":
    sys.exit(main())
