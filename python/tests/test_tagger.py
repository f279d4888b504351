import json
import multiprocessing
import pickle
import random
import signal
import warnings

import pytest
from seqeval import metrics

import bilstm_crf
from bilstm_crf import Tagger


def spans(result):
    return [(e.start, e.end, e.label) for e in result]


def saved(tagger, folder):
    tagger.save(folder / "saved.model")
    return (folder / "saved.model").read_bytes()


def test_offsets_index_python_strings(tagger):
    text = "𠮷田去了苏州。 王芳离开大理。"
    found = tagger.tag(text).entities
    assert [e.text for e in found] == ["𠮷田", "苏州", "王芳", "大理"]
    assert all(text[e.start : e.end] == e.text and 0.5 < e.score <= 1 for e in found)


def test_half_of_a_surrogate_pair_keeps_its_place(tagger):
    assert spans(tagger.tag("\ud842。王芳去了苏州。"))[-1] == (6, 8, "LOC")


def test_many_texts_give_what_each_gives_alone(tagger, examples):
    texts = [text for text, _ in examples[:20]] + ["", " "]
    assert tagger.tag(iter(texts)) == [tagger.tag(text) for text in texts]
    assert tagger.tag([]) == []


def test_lists_of_tokens_give_tags(tagger):
    (result,) = tagger.tag([list("王芳去了苏州。")])
    assert result.tags == ["B-PER", "I-PER", "O", "O", "B-LOC", "I-LOC", "O"]
    assert [(e.start_token, e.end_token) for e in result] == [(0, 2), (4, 6)]


def test_nbest_marginals_and_entropy_agree(tagger):
    result = tagger.tag("北京", nbest=50, marginals=True, entropy=True)
    assert sum(reading.probability for reading in result.nbest) == pytest.approx(1, abs=1e-5)
    assert spans(result.nbest[0].entities) == spans(result)
    assert all(sum(t.marginals.values()) == pytest.approx(1, abs=1e-5) for t in result.tokens)
    assert result.entropy > 0


def test_pins_and_dictionaries_force_spans(tagger, tmp_path):
    text, forced = "王芳去了苏州。", [(0, 2, "PER"), (4, 6, "PER")]
    assert spans(tagger.tag(text, pinned=[(4, 6, "PER")])) == forced
    assert spans(tagger.tag([list(text)], pinned=[[(4, 6, "PER")]])[0].entities)[1][2] == "PER"
    (tmp_path / "names.tsv").write_text("苏州\tPER\n", "utf-8")
    for entries in ({"苏州": "PER"}, [("苏州", "PER", 50.0)], tmp_path / "names.tsv"):
        own = pickle.loads(pickle.dumps(tagger.with_dictionary(entries)))
        assert spans(own.tag(text)) == forced
    assert spans(tagger.tag(text))[1][2] == "LOC"


def test_a_model_survives_saving_and_pickling(tagger, tmp_path):
    tagger.save(tmp_path / "a.model")
    result = tagger.tag("王芳去了苏州。", nbest=2)
    for copy in (Tagger.load(tmp_path / "a.model"), pickle.loads(pickle.dumps(tagger))):
        assert copy.tag("王芳去了苏州。", nbest=2) == pickle.loads(pickle.dumps(result))


def test_a_file_and_any_number_of_threads_give_the_same_model(tagger, examples, small, tmp_path):
    lines = (json.dumps({"text": text, "label": labels}) for text, labels in examples)
    (tmp_path / "train.jsonl").write_text("\n".join(lines))
    again = bilstm_crf.train(tmp_path / "train.jsonl", offsets="code-points", threads=3, **small)
    assert saved(again, tmp_path) == saved(tagger, tmp_path)


def test_evaluation_agrees_with_seqeval(tagger, examples):
    draw, names = random.Random(1), ["O", "O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    sentences = [list(text) for text, _ in examples]
    predicted = [result.tags for result in tagger.tag(sentences)]
    gold = [[draw.choice(names) if draw.random() < 0.2 else t for t in s] for s in predicted]
    with pytest.warns(UserWarning):
        scores = tagger.evaluate(zip(sentences, gold, strict=True))
    assert 0.2 < scores.f1 < 0.9
    assert scores.precision == pytest.approx(metrics.precision_score(gold, predicted))
    assert scores.recall == pytest.approx(metrics.recall_score(gold, predicted))
    assert scores.types.keys() == {"PER", "LOC"}


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda t: Tagger.load("missing.model"), FileNotFoundError, "missing.model"),
        (lambda t: Tagger.load(__file__), ValueError, "test_tagger.py"),
        (lambda t: t.tag(7), TypeError, "int"),
        (lambda t: t.tag(["a", None]), TypeError, "None"),
        (lambda t: t.tag("a", best=2), TypeError, "best"),
        (lambda t: t.tag("a", nbest=10**6), ValueError, "1000000"),
        (lambda t: t.tag(["a", "b"], pinned=[[], [(0, 1, "DOG")]]), ValueError, "text 1.*DOG"),
        (lambda t: t.tag("a", pinned=[(0, 9, "PER")]), ValueError, "9"),
        (lambda t: bilstm_crf.train([]), ValueError, "no labelled sentences"),
        (lambda t: bilstm_crf.train([(["a", "b"], ["O"])]), ValueError, "2 tokens"),
        (lambda t: bilstm_crf.train("x", settings={"encoder.hiden": 1}), ValueError, "hidden"),
        (lambda t: bilstm_crf.train("x", threads=0), ValueError, "threads"),
    ],
)
def test_mistakes_are_ordinary_exceptions(tagger, call, kind, message):
    with pytest.raises(kind, match=message):
        call(tagger)


def test_a_notebook_shows_text_as_text(tagger):
    page = tagger.tag("<b>&。王芳去了苏州。")._repr_html_()
    assert "苏州 <small><b>LOC</b>" in page
    assert "&lt;" in page
    assert "<b>&" not in page


def test_ctrl_c_stops_training_and_the_run_resumes(tagger, examples, small, tmp_path):
    def press(epoch):
        if epoch.number == 2:
            signal.raise_signal(signal.SIGINT)

    arguments, epochs = {**small, "checkpoint": tmp_path / "run", "resume": True}, []
    with pytest.raises(KeyboardInterrupt):
        bilstm_crf.train(examples, on_epoch=press, **arguments)
    resumed = bilstm_crf.train(examples, on_epoch=epochs.append, **arguments)
    assert epochs[0].number == 3
    assert saved(resumed, tmp_path) == saved(tagger, tmp_path)


def test_a_forked_process_goes_on_working(tagger, examples, small):
    texts = [text for text, _ in examples]
    expected = tagger.tag(texts)

    def work():
        assert tagger.tag(texts) == expected
        assert pickle.loads(pickle.dumps(tagger)).tag(texts) == expected
        assert bilstm_crf.train(examples, **small).tag(texts) == expected

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child.start()
    child.join(120)
    assert child.exitcode == 0
