import json
import subprocess
import sys

import pytest

from bilstm_crf import convert

RECORD = {"id": 7, "text": "𠮷田去了苏州。 王芳离开。", "label": [[0, 2, "PER"], [8, 10, "PER"]]}


def test_examples_become_columns_in_another_scheme():
    text = convert([(["Ada", "King", "left"], ["B-PER", "I-PER", "O"])], "conll", scheme="bioes")
    assert text.split() == ["Ada", "B-PER", "King", "E-PER", "left", "O"]


@pytest.mark.parametrize(
    ("to", "switches"),
    [
        ("conll", []),
        ("doccano", ["whole_records"]),
        ("label-studio", ["whole_records", "as_predictions"]),
    ],
)
def test_it_writes_what_the_command_does(to, switches, tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text(json.dumps(RECORD))
    flags = [f"--{name.replace('_', '-')}" for name in switches]
    command = [sys.executable, "-m", "bilstm_crf", "convert", path, "--to", to, *flags]
    expected = subprocess.check_output(command, encoding="utf-8")
    for data in (path, [RECORD]):
        assert convert(data, to, **dict.fromkeys(switches, True)) == expected


def test_results_go_to_label_studio_with_their_scores(tagger):
    results = tagger.tag(["王芳去了苏州。"])
    (task,) = json.loads(convert(results, "label-studio", as_predictions=True))
    spans = task["predictions"][0]["result"]
    assert [span["value"]["text"] for span in spans] == ["王芳", "苏州"]
    scores = [entity.score for entity in results[0]]
    assert [span["score"] for span in spans] == pytest.approx(scores, abs=1e-4)


def test_an_unknown_format_is_named():
    with pytest.raises(ValueError, match='unknown format "xml"'):
        convert([RECORD], "xml")
