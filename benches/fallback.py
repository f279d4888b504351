"""How much of a student's gap to its teacher a fallback closes, beside a random share of the text.

    python benches/fallback.py STUDENT TEACHER RAW_TEXT

The teacher's entities are the truth, so the text needs no labels. It has a sentence a line.
It needs only the standard library.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
from pathlib import Path

from corpora import Span, f1

ASKED = [0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1]
DRAWS = 200


def tag(binary: Path, *arguments: str | Path) -> tuple[list[list[Span]], str]:
    """The entities of each line, and what was said on standard error."""
    command = [str(part) for part in (binary, "tag", *arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    records = map(json.loads, done.stdout.splitlines())
    found = [[(e["start"], e["end"], e["label"]) for e in r["entities"]] for r in records]
    return found, done.stderr


def random_lines(lengths: list[int], share: float, seed: int) -> set[int]:
    order = random.Random(seed).sample(range(len(lengths)), len(lengths))
    chosen, left = set(), share * sum(lengths)
    for line in order:
        if left < lengths[line] / 2:
            break
        chosen.add(line)
        left -= lengths[line]
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("student", "teacher", "text"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--binary", type=Path, default=Path("target/release/bilstm-crf"))
    options = parser.parse_args()
    lengths = [len(line) for line in options.text.read_text("utf-8").splitlines()]
    truth, _ = tag(options.binary, options.teacher, options.text)
    own, _ = tag(options.binary, options.student, options.text)
    alone = f1(truth, own)
    print(f"The student alone agrees at an F1 of {100 * alone:.2f}.\n")
    print("| Asked | Sent | F1 | Gap closed | By a random share | Ratio |\n" + "|---" * 6 + "|")
    for asked in ASKED:
        flags = "--fallback", options.teacher, "--fallback-share", str(asked)
        both, log = tag(options.binary, options.student, options.text, *flags)
        sent = float(re.findall(r"([\d.]+)% of the tokens", log)[0]) / 100
        draws = (random_lines(lengths, sent, seed) for seed in range(DRAWS))
        mixed = ([truth[i] if i in lines else s for i, s in enumerate(own)] for lines in draws)
        score, by_chance = f1(truth, both), statistics.mean(f1(truth, one) for one in mixed)
        closed, by_chance = ((one - alone) / (1 - alone) for one in (score, by_chance))
        ratio = f"{closed / by_chance:.1f}" if by_chance > 0 else ""
        cells = f"{asked:.0%}", f"{sent:.1%}", f"{100 * score:.2f}", f"{closed:.0%}"
        print("|", " | ".join([*cells, f"{by_chance:.0%}", ratio]), "|")


if __name__ == "__main__":
    main()
