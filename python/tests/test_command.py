import json
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import bilstm_crf

COMMAND = Path(sys.executable).with_name("bilstm-crf")


def test_the_command_is_installed_and_gives_its_status():
    for command in ([COMMAND], [sys.executable, "-m", "bilstm_crf"]):
        version = subprocess.check_output([*command, "--version"], text=True)
        assert version.split() == ["bilstm-crf", bilstm_crf.__version__]
    failed = subprocess.run([COMMAND, "info", "missing.model"], capture_output=True, text=True)
    assert failed.returncode == 1
    assert "missing.model" in failed.stderr


def test_the_command_answers_a_pipe_and_stops_at_ctrl_c(model_file):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [COMMAND, "tag", model_file]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, preexec_fn=as_in_a_terminal) as process:
        process.stdin.write("王芳去了苏州。\n".encode())
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["entities"][1]["text"] == "苏州"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
