"""Times bilstm-crf beside PyTorch, ONNX Runtime, CRFsuite and BERT, and prints the ratios.

    python benches/peers.py CORPORA                     every row
    python benches/peers.py CORPORA train 'crf-*'       some rows
    python benches/peers.py CORPORA encoder --quick     in about a minute a row
    BILSTM_CRF_SIMD=avx2 python benches/peers.py ...    hold us and PyTorch to AVX2

docs/benchmarks.md gives the method, the packages to install and the layout of CORPORA.
"""

import argparse
import os
import sys
from pathlib import Path

import machine
from rows import ROWS
from workbench import MODELS, Bench

# These must be set before PyTorch is imported.
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def parse_options() -> argparse.Namespace:
    parser = machine.parser(__doc__, work="target/peers")
    add = parser.add_argument
    add("--threads", type=int, default=2, help="for both sides (default: 2)")
    add("--rounds", type=int, help="turns of each side; its best counts (default: 3)")
    add("--quick", action="store_true", help="two turns, less data, and fine-tuning estimated")
    add("--criterion", type=Path, metavar="PROGRAM", help="default: as `cargo bench` builds it")
    for name, description in MODELS.items():
        add(f"--{name}", type=Path, metavar="MODEL", help=description)
    add("--transformer", default="google-bert/bert-base-chinese", metavar="NAME_OR_FOLDER")
    add("--bert-f1", type=float, metavar="F1", help="fine-tuned BERT's, if you have measured it")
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
        print(f"CRFsuite took {bench.crfsuite().training_seconds:.0f} s of processor time")
        return
    simd = os.environ.get("BILSTM_CRF_SIMD", "")
    os.environ |= (AVX2 if simd == "avx2" else {}) | {"OMP_NUM_THREADS": str(options.threads)}

    setting = [machine.processor(), simd, f"{options.threads} threads"]
    setting += ["--quick"] if options.quick else []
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
