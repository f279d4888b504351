import json

import pytest

from bilstm_crf import convert

RECORD = {"id": 7, "text": "𠮷田去了苏州。 王芳离开。", "label": [[0, 2, "PER"], [8, 10, "PER"]]}


def test_examples_become_columns_in_another_scheme():
    text = convert([(["Ada", "King", "left"], ["B-PER", "I-PER", "O"])], "conll", scheme="bioes")
    assert text.split() == ["Ada", "B-PER", "King", "E-PER", "left", "O"]


def test_each_sentence_keeps_its_id_unless_the_record_stays_whole():
    def records(**options):
        return [json.loads(line) for line in convert([RECORD], "doccano", **options).splitlines()]

    assert [(record["id"], record["label"]) for record in records()] == [
        (7, [[0, 3, "PER"]]),
        (7, [[0, 2, "PER"]]),
    ]
    assert [record["text"] for record in records(whole_records=True)] == [RECORD["text"]]


def test_a_refusal_advises_a_keyword_that_works():
    records = [{"tokens": ["Ada", "King", "left"], "ner": [[0, 1, "PER"]]}]
    with pytest.raises(ValueError, match='ends="included"'):
        convert(records, "conll")
    assert convert(records, "conll", ends="included").split()[3] == "I-PER"


def test_results_go_to_label_studio_with_their_scores(tagger):
    results = tagger.tag(["王芳去了苏州。"])
    (task,) = json.loads(convert(results, "label-studio"))
    spans = task["predictions"][0]["result"]
    assert [span["value"]["text"] for span in spans] == ["王芳", "苏州"]
    scores = [entity.score for entity in results[0]]
    assert [span["score"] for span in spans] == pytest.approx(scores, abs=1e-4)


def test_an_unknown_format_is_named():
    with pytest.raises(ValueError, match='unknown format "xml"'):
        convert([RECORD], "xml")
