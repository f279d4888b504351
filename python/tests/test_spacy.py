"""Nothing here imports `bilstm_crf.spacy`: spaCy must find it by its entry point."""

import shutil

import pytest
import spacy
from spacy.training import Example

import bilstm_crf

TEXT = "𠮷田去了苏州。 王芳离开大理。"
ENTITIES = [("𠮷田", "PER"), ("苏州", "LOC"), ("王芳", "PER"), ("大理", "LOC")]


def pipeline(model, language="zh"):
    nlp = spacy.blank(language)
    nlp.add_pipe("bilstm_crf", config={"model": None if model is None else str(model)})
    return nlp


def entities(doc):
    return [(span.text, span.label_) for span in doc.ents]


def test_entities_come_with_their_scores(model_file, tagger):
    nlp = pipeline(model_file)
    doc = nlp(TEXT)
    assert entities(doc) == ENTITIES
    assert doc.spans["bilstm_crf"].attrs["scores"] == [entity.score for entity in tagger.tag(TEXT)]
    assert set(nlp.pipe_labels["bilstm_crf"]) == {"PER", "LOC"}


def test_pipe_tags_in_batches(model_file, monkeypatch):
    nlp = pipeline(model_file)
    tagger = nlp.get_pipe("bilstm_crf").tagger
    sizes = []

    def tag(texts, **options):
        sizes.append(len(texts))
        return bilstm_crf.Tagger.tag(tagger, texts, **options)

    monkeypatch.setattr(tagger, "tag", tag)
    docs = nlp.pipe([TEXT, ""] * 5, batch_size=4)
    assert [entities(doc) for doc in docs] == [ENTITIES, []] * 5
    assert sizes == [4, 4, 2]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pipe_works_in_several_processes(model_file):
    docs = pipeline(model_file).pipe([TEXT] * 4, batch_size=2, n_process=2)
    assert [entities(doc) for doc in docs] == [ENTITIES] * 4


def test_a_saved_pipeline_needs_no_other_file(model_file, tmp_path):
    copy = tmp_path / "copy.model"
    shutil.copy(model_file, copy)
    nlp = pipeline(copy)
    nlp.to_disk(tmp_path / "pipeline")
    copy.unlink()
    assert entities(spacy.load(tmp_path / "pipeline")(TEXT)) == ENTITIES
    assert entities(pipeline(None).from_bytes(nlp.to_bytes())(TEXT)) == ENTITIES


def test_a_models_rules_apply_and_are_saved_with_the_pipeline(ruled_file):
    nlp = pipeline(None).from_bytes(pipeline(ruled_file).to_bytes())
    assert ("A-1234", "ORDER_ID") in entities(nlp("王芳喜欢A-1234。"))
    assert "ORDER_ID" in nlp.pipe_labels["bilstm_crf"]


def test_earlier_entities_stay(model_file):
    nlp = pipeline(model_file)
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "VERB", "pattern": "了苏"}])
    assert entities(nlp(TEXT)) == [ENTITIES[0], ("了苏", "VERB"), *ENTITIES[2:]]


def test_entities_widen_to_spacys_tokens_and_never_overlap(model_file):
    doc = pipeline(model_file, "xx")("王芳去了苏州")
    assert entities(doc) == [("王芳去了苏州", "PER")]
    assert [span.label_ for span in doc.spans["bilstm_crf"]] == ["PER", "LOC"]


def test_a_pipeline_is_scored_by_its_entities(model_file):
    nlp = pipeline(model_file)
    gold = {"entities": [(0, 2, "PER"), (4, 6, "PER")]}
    scores = nlp.evaluate([Example.from_dict(nlp.make_doc("王芳去了苏州。"), gold)])
    assert (scores["ents_f"], scores["ents_per_type"]["PER"]["r"]) == (0.5, 0.5)


def test_labels_become_tags(small):
    nlp = pipeline(None, "en")
    with pytest.raises(ValueError, match="has no model"):
        nlp("Tea cools.")
    sentences = [(["Tea", "cools", "."], ["NOUN", "VERB", "PUNCT"])] * 100
    nlp.get_pipe("bilstm_crf").tagger = bilstm_crf.train(sentences, **small)
    assert [token.tag_ for token in nlp("Tea cools.")] == ["NOUN", "VERB", "PUNCT"]
    example = Example.from_dict(nlp.make_doc("Tea cools."), {"tags": ["NOUN", "NOUN", "PUNCT"]})
    assert nlp.evaluate([example])["tag_acc"] == pytest.approx(2 / 3)
