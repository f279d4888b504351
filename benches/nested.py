"""A nested model beside a flat one: F1 on the outermost entities, and the speed of tagging.

    python benches/nested.py NESTED_MODEL FLAT_MODEL FLAT_TEST_SET RAW_TEXT

The test set is a file of columns, by character. It needs only the standard library.
"""

import argparse
import subprocess
import time
from pathlib import Path

from corpora import f1, read_columns, spans

TURNS = 3


def outermost_f1(binary: Path, model: Path, test: Path) -> float:
    command = [str(binary), "tag", str(model), str(test), "--from", "conll", "--to", "conll"]
    output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    # After the token and the gold tag, the first column has the outermost entities.
    blocks = output.strip().split("\n\n")
    predicted = (spans(row.split()[2] for row in block.split("\n")) for block in blocks)
    return f1((spans(tag for _, tag in sentence) for sentence in read_columns(test)), predicted)


def seconds(binary: Path, model: Path, text: Path) -> float:
    start = time.perf_counter()
    subprocess.run([binary, "tag", model, text], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("nested", "flat", "test", "text"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--binary", type=Path, default=Path("target/release/bilstm-crf"))
    options = parser.parse_args()
    models = options.nested, options.flat
    scores = [100 * outermost_f1(options.binary, model, options.test) for model in models]
    print("F1 on the outermost entities: {:.2f} nested, {:.2f} flat".format(*scores))
    turns = [[seconds(options.binary, m, options.text) for m in models] for _ in range(TURNS)]
    nested, flat = map(min, zip(*turns, strict=True))
    print(f"tagging: {flat / nested:.2f} times as fast")


if __name__ == "__main__":
    main()
