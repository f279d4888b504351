import contextlib
import json
import pickle
import signal
import threading
import time

import numpy as np
import pytest

import bilstm_crf
from bilstm_crf import Tagger


def spans(result):
    return [(e.start, e.end, e.label) for e in result]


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
        (lambda t: t.tag({"text": "a"}), TypeError, "not a dict"),
        (lambda t: t.tag([{"text": "a"}]), TypeError, "not dict"),
        (lambda t: t.tag(b"a"), TypeError, "not bytes"),
        (lambda t: t.tag_tokens("a"), TypeError, "tokens must be a list"),
        (lambda t: t.tag("a", nbest="2"), TypeError, "nbest must be a whole number"),
        (lambda t: t.tag("a", nbest=10**30), ValueError, "nbest is too large"),
        (lambda t: t.tag("a", min_score="high"), TypeError, "min_score must be a number"),
        (lambda t: t.tag("a", recall="PER"), TypeError, "recall must be a number"),
        (lambda t: t.tag("a", recall={"DOG": 1}), ValueError, "DOG"),
        (lambda t: t.tag("a", pinned=(0, 1, "PER")), TypeError, "pinned span must be"),
        (lambda t: t.tag("a", pinned=[(0.5, 1, "PER")]), TypeError, "start of a pinned span"),
        (lambda t: t.with_dictionary({"a": 1}), TypeError, "label must be a string"),
        (lambda t: t.with_dictionary([("a", "PER", "x")]), TypeError, "weight must be a number"),
        (lambda t: t.save(None), TypeError, "must be a path"),
        (lambda t: Tagger.load("a.model", threads="2"), TypeError, "threads must be a whole"),
    ],
)
def test_mistakes_are_ordinary_exceptions(tagger, call, kind, message):
    with pytest.raises(kind, match=message):
        call(tagger)


def test_a_result_acts_as_a_list_but_is_always_true(tagger):
    result = tagger.tag("王芳去了苏州。", nbest=2, marginals=True)
    assert len(result) == 2
    assert result[-1].text == "苏州"
    assert result[:1] == result.entities[:1]
    assert len(tagger.tag("")) == 0
    assert tagger.tag("")

    fields = json.loads(json.dumps(result.to_dict()))
    assert fields["entities"] == [entity.to_dict() for entity in result]
    assert fields["nbest"][0]["entities"][1]["label"] == "LOC"
    assert fields["tokens"][0]["marginals"].keys() == set(tagger.tags)


def test_one_list_of_tokens_is_one_sentence(tagger):
    tokens = list("王芳去了苏州。")
    assert [tagger.tag_tokens(tokens)] == tagger.tag([tokens])
    assert tagger.tag([tokens, tokens], same_document=True) == tagger.tag([tokens, tokens])


def test_a_bonus_for_recall_finds_more_of_its_type(tagger):
    def covered(label, **options):
        found = tagger.tag("听说王芳去了苏州。", **options)
        return sum(len(entity.text) for entity in found if entity.label == label)

    assert covered("LOC", recall={"LOC": 30}) > covered("LOC") == 2
    assert covered("PER", recall=30) + covered("LOC", recall=30) == 9


def test_the_crf_decodes_the_emissions_as_the_tagger_does(tagger):
    text = "昨天王芳去了苏州。"
    emissions = tagger.emissions(text)
    assert emissions.shape == (len(text), len(tagger.tags))
    assert np.array_equal(emissions, tagger.emissions(list(text)))
    (path,) = tagger.crf().decode(emissions[None])
    tokens = tagger.tag(text, marginals=True).tokens
    assert [tagger.tags[tag] for tag in path] == [
        max(t.marginals, key=t.marginals.get) for t in tokens
    ]


def test_a_quantized_tagger_is_smaller_and_keeps_its_dictionary(tagger, saved):
    smaller = tagger.with_dictionary({"大理": "PER"}).quantize()
    assert len(saved(tagger.quantize())) < len(saved(tagger))
    assert [entity.label for entity in smaller.tag("王芳去了苏州。李明喜欢大理。")] == [
        *("PER", "LOC", "PER", "PER")
    ]


def test_a_dictionary_replaces_the_one_before(tagger):
    second = tagger.with_dictionary({"苏州": "PER"}).with_dictionary({"王芳": "LOC"})
    assert [entity.label for entity in second.tag("王芳去了苏州。")] == ["LOC", "LOC"]


@pytest.mark.parametrize("method", ["tag", "evaluate"])
def test_ctrl_c_stops_one_long_call(sentences, method):
    """Work is counted in processor time, which the machine's load does not change."""
    settings = {"encoder.hidden": 256, "training.hold_out": 0}
    tagger = bilstm_crf.train(sentences[:20], settings=settings, epochs=1, threads=1, verbose=False)

    def work(copies):
        began = time.process_time()
        with contextlib.suppress(KeyboardInterrupt):
            if method == "tag":
                tagger.tag("王芳去了苏州。" * 200 * copies)
            else:
                tagger.evaluate(sentences * copies)
        return time.process_time() - began

    a_tenth = work(10)
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_PROF, a_tenth)
        assert work(100) < 6 * a_tenth
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def test_two_taggers_on_two_threads_do_not_wait_for_each_other(model_file):
    busy, other = (Tagger.load(model_file, threads=1) for _ in range(2))
    long_call = threading.Thread(target=busy.tag, args=["王芳去了苏州。" * 30_000])
    long_call.start()
    answers = 0
    while long_call.is_alive():
        answers += len(other.tag("王芳去了苏州。")) == 2
    # Behind the long call, it would answer only before and after it.
    assert answers > 200


def test_save_replaces_only_a_model_unless_forced(tagger, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("mine")
    with pytest.raises(ValueError, match="force=True"):
        tagger.save(path)
    assert path.read_text() == "mine"
    tagger.save(path, force=True)
    tagger.quantize().save(path)


def test_a_notebook_shows_text_as_text(tagger):
    page = tagger.tag("<b>&。王芳去了苏州。")._repr_html_()
    assert "苏州 <small><b>LOC</b>" in page
    assert "&lt;" in page
    assert "<b>&" not in page
