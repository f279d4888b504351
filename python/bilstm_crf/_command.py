"""The `bilstm-crf` command, which is the binary's own code."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's handler would wait for the command to end. `train` sets one of its own.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(["bilstm-crf", *sys.argv[1:]])
