"""What the benchmark scripts share: their first options, and the names of the hardware."""

import argparse
import fnmatch
import platform
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def parser(description: str, work: str) -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=description, formatter_class=layout)
    add = parser.add_argument
    add("corpora", type=Path, help="the folder of corpora and vectors")
    add("rows", nargs="*", help="names of rows, or patterns with *; all of them by default")
    binary = "target/release/bilstm-crf"
    add("--binary", type=Path, default=ROOT / binary, help=f"default: {binary}")
    add("--work", type=Path, default=ROOT / work, help=f"for what is made (default: {work})")
    return parser


def select(names: list[str], patterns: list[str]) -> list[str]:
    """The names that match a pattern, in their own order."""
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            sys.exit(f"no row matches {pattern!r}; the rows are {', '.join(names)}")
    return [name for name in names if any(fnmatch.fnmatch(name, p) for p in patterns or ["*"])]


def require(binary: Path) -> None:
    if not binary.is_file():
        sys.exit(f"{binary} is missing; run `cargo build --release`, or name it with --binary")


def processor() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return re.sub(r"\((R|TM)\)| Processor", "", name[1]) if name else platform.machine()


def has_bfloat16() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and "bf16" in info.read_text()


def gpu() -> str:
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        return subprocess.check_output(query, text=True).splitlines()[0]
    except (OSError, subprocess.CalledProcessError):
        return "GPU"
