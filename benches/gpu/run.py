"""Tests the GPU code on this machine's card, and times it beside PyTorch on the same card.

Run it from the folder that `pack` builds. It prints one JSON object. docs/cuda.md has the method.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import machine
from corpora import Sentence, columns, read_columns, write
from timing import LENGTHS, alternate, criterion, timed

HERE = Path(__file__).resolve().parent
# These need the stand-in driver, or compile for other cards.
ELSEWHERE = ["--skip=planted_faults", "--skip=_on_sm_"]
# The one fails an allocation on purpose, and the others are too long for a sanitizer.
UNSANITIZED = ["--skip=a_full_gpu", "--skip=any_length", "--skip=many_sent", "--skip=long_sent"]


def find_libraries() -> None:
    """Lets our programs use the NVRTC and cuBLAS that came with PyTorch, if there are no others."""
    wheels = find_spec("nvidia")
    roots = wheels.submodule_search_locations or [] if wheels else []
    folders = [str(folder) for root in roots for folder in Path(root).glob("*/lib")]
    paths = [os.environ.get("LD_LIBRARY_PATH", ""), "/usr/local/cuda/lib64", *folders]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, paths))


def test(program: str, tool: str) -> dict[str, Any]:
    command = [str(HERE / program), "cuda", "gpu", "--test-threads=4", *ELSEWHERE]
    if tool:
        command = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1", *command]
        command += UNSANITIZED
    result: dict[str, Any] = {"program": program, "sanitizer": tool}
    if not shutil.which(command[0]):
        return result | {"skipped": f"{command[0]} is not installed"}
    start, environment = time.monotonic(), os.environ | {"BILSTM_CRF_REQUIRE_CUDA": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    output = done.stdout + done.stderr
    result["passed"] = done.returncode == 0
    result["summary"] = re.findall(r"test result: .*|\w+ SUMMARY: .*", output)
    result["seconds"] = round(time.monotonic() - start)
    return result if result["passed"] else result | {"output": output[-6000:]}


def row(job: str, ours: float, peer: str, theirs: float) -> dict[str, Any]:
    rates = {"ours": round(ours), "peer": peer, "theirs": round(theirs)}
    return {"job": job, **rates, "ratio": round(ours / theirs, 1)}


def time_crf(options: argparse.Namespace, work: Path) -> list[dict[str, Any]]:
    from yardsticks import pytorch

    variables = {"BILSTM_CRF_BENCH_DEVICE": "cuda", "CRITERION_HOME": str(work)}
    rows = []
    for name in ("forward_backward", "viterbi"):
        for tags in options.tags:
            layer = criterion(HERE / "speed", f"crf/{name}/{tags}", sum(LENGTHS), variables)
            peer = pytorch.crf_layer(tags, LENGTHS, name == "viterbi", options.peer_device)
            ours, theirs = alternate(options.rounds, layer, peer)
            rows.append(row(f"CRF {name}, {tags} tags", ours, "pytorch-crf", theirs))
    return rows


def invented(count: int) -> list[Sentence]:
    draw = random.Random(1)
    tags = ["O", *(f"{role}-{kind}" for kind in "ABCD" for role in "BI")]
    ids = ([int(4000 ** draw.random()) for _ in range(draw.choice(LENGTHS))] for _ in range(count))
    return [[(chr(0x4E00 + i), tags[i % 9]) for i in sentence] for sentence in ids]


def time_training(options: argparse.Namespace, work: Path) -> dict[str, Any]:
    """Ours is the whole process, with its start, its reading and its checkpoints."""
    from yardsticks import pytorch

    sentences = read_columns(options.train) if options.train else invented(options.sentences)
    train, model = write(work / "train.conll", columns(sentences)), work / "plain.model"
    command = [str(HERE / "bilstm-crf"), "train", str(train), "-o", str(model), "--device=cuda"]
    command += ["--preset=plain", f"--epochs={options.epochs}", "--set=training.hold_out=0"]
    job = partial(subprocess.run, command, check=True, capture_output=True)
    job()
    peer, turn = pytorch.training(model, sentences, options.peer_device)
    whole = timed(job, options.epochs * sum(map(len, sentences)))
    ours, theirs = alternate(options.rounds, whole, turn)
    return row("Training plain, batch 32", ours, peer, theirs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", help="tests, sanitizers or speed; all by default")
    add("--train", type=Path, help="a column file to time training on (default: invented)")
    add("--sentences", type=int, default=36_000, help="how many to invent")
    add("--epochs", type=int, default=10)
    add("--tags", type=int, nargs="+", default=[9, 17, 45, 128])
    add("--rounds", type=int, default=2)
    add("--peer-device", default="cuda", help="cpu, to try this against the stand-in driver")
    options = parser.parse_args()
    parts = options.parts or ["tests", "sanitizers", "speed"]

    find_libraries()
    result: dict[str, Any] = {"gpu": machine.gpu(), "processor": machine.processor()}
    tools = [""] * ("tests" in parts) + ["memcheck", "racecheck"] * ("sanitizers" in parts)
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(test, name, tool) for tool in tools for name in ("unit-tests", "tests")]
    result["tests"] = [run.result() for run in runs]
    passed = all(run.get("passed", True) for run in result["tests"])
    if "speed" in parts and passed:
        with tempfile.TemporaryDirectory() as work:
            result["speed"] = [*time_crf(options, Path(work)), time_training(options, Path(work))]
    print(json.dumps(result, indent=1))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
