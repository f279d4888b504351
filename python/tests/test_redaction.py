import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import bilstm_crf
from bilstm_crf import Tagger

TEXT = "王芳去了苏州。李明喜欢绿茶，A-1234，13800138000。"


@pytest.fixture(scope="module")
def promising(examples, small):
    # A word more keeps the dev set apart from the training sentences.
    dev = [(text.replace("。", "旅行。"), spans) for text, spans in examples[100:]]
    return bilstm_crf.train(examples[:100], dev, **small)


def command(*arguments, text=""):
    line = [sys.executable, "-m", "bilstm_crf", *map(str, arguments)]
    return subprocess.run(line, input=text, capture_output=True, check=True, text=True).stdout


@pytest.mark.filterwarnings("error")
def test_masked_text_is_that_of_the_command(promising, tmp_path):
    promising.save(tmp_path / "model")
    options = {"labels": ["PER", "PHONE"], "leak_rate": 0.05, "recall": 0.5}
    flags = ["--labels", "PER,PHONE", "--leak-rate", 0.05, "--recall", 0.5]
    for own, own_flags in [({}, []), (options, flags)]:
        masked = pickle.loads(pickle.dumps(promising.tag(TEXT, **own))).masked()
        assert masked + "\n" == command(
            "tag", tmp_path / "model", "--to=masked", *own_flags, text=TEXT
        )
    assert masked.startswith("[PER]去了苏州。")
    assert "138" not in masked
    assert promising.tag("王芳去了苏州。", min_score=1).masked() == "[PER]去了[LOC]。"


def test_masking_warns_where_no_rate_is_promised():
    old = Tagger.load(Path(__file__).parents[2] / "tests/models/v1-words.model")
    with pytest.warns(UserWarning, match="no leak rate is promised.*dev="):
        assert old.tag("ada@example.com", labels=["PER", "EMAIL"]).masked() == "[EMAIL]"


def test_evaluate_measures_the_leaks(promising):
    # The model takes 喜欢 for no name.
    gold = [("王芳喜欢苏州。", [(0, 2, "PER"), (2, 4, "PER")])]
    leaks = promising.evaluate(gold, redaction=True).redaction
    assert (leaks.leak_rate, leaks.leaked, leaks.over_masked) == (0.02, 0.5, 2 / 3)
    assert (leaks.types["PER"].entities, len(leaks.rates)) == (2, 3)


def test_rules_tag_alike_when_saved_quantized_and_pickled(tagger, tmp_path):
    ruled = tagger.with_rules({"绿茶": "DRINK"}, patterns={"ORDER_ID": r"a-\d+"}, ignore_case=True)
    ruled = ruled.with_dictionary({"苏州": "PER"})
    assert ruled.types == ["LOC", "PER", "DRINK", "ORDER_ID"]
    ruled.quantize().save(tmp_path / "model")
    expected = {("苏州", "PER"), ("绿茶", "DRINK"), ("A-1234", "ORDER_ID")}
    for copy in (ruled, Tagger.load(tmp_path / "model"), pickle.loads(pickle.dumps(ruled))):
        assert expected < {(entity.text, entity.label) for entity in copy.tag(TEXT)}
    found = json.loads(command("tag", tmp_path / "model", text=TEXT))["entities"]
    assert expected < {(entity["text"], entity["label"]) for entity in found}
    with pytest.raises(ValueError, match="unclosed group"):
        tagger.with_rules(patterns=[("A", "(")])
