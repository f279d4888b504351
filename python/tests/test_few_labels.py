import pickle

import pytest

import bilstm_crf


def found(tagger, text):
    return [(entity.text, entity.label) for entity in tagger.tag(text)]


@pytest.fixture(scope="module")
def texts(examples):
    return [text for text, _ in examples]


def test_a_teacher_needs_no_labels_and_is_the_fallback_of_its_student(
    tagger, texts, examples, small, tmp_path
):
    slow = tmp_path / "slow.model"
    options = {"teacher": tagger, "save_teacher": slow, "quantize": True, **small}
    student = bilstm_crf.train(unlabelled_texts=texts, dev=examples[:3], **options)
    assert "quantized" in repr(student)
    assert student.tag(texts[0]).fallback_share is None

    both = pickle.loads(pickle.dumps(student.with_fallback(slow, 1).with_dictionary({"雨": "LOC"})))
    assert both.tag(texts[0]).entities == tagger.tag(texts[0]).entities
    assert both.tag(texts[0]).fallback_share == both.evaluate(examples).fallback_share == 1
    with pytest.raises(ValueError, match="from 0 to 1"):
        student.with_fallback(slow, 2)


def test_a_dictionary_may_be_a_mapping_whatever_the_encoding_of_files(texts, small):
    names = {"王芳": "PER", "李明": "PER", "北京": "LOC", 'the "A"\tline': "LOC"}
    options = {"dictionary": names, "encoding": "gb18030", **small}
    tagger = bilstm_crf.train(unlabelled_texts=texts, **options)
    assert found(tagger, "王芳去了北京。") == [("王芳", "PER"), ("北京", "LOC")]
    assert "where the model finds nothing" in repr(tagger)
    with pytest.raises(ValueError, match="unlabelled= with teacher= or dictionary="):
        bilstm_crf.train()


def test_a_nested_model_gives_entities_that_overlap(examples, small):
    nested = [(text, [*spans, (spans[0][0], spans[1][1], "TRIP")]) for text, spans in examples]
    tagger = bilstm_crf.train(nested, **small)
    expected = [("王芳去了北京", "TRIP"), ("王芳", "PER"), ("北京", "LOC")]
    assert (tagger.levels, found(tagger, "王芳去了北京。")) == (2, expected)
    assert tagger.emissions("王芳").shape == (2, len(tagger.tags))
    with pytest.raises(ValueError, match="no one CRF"):
        tagger.crf()
