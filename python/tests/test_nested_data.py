"""Spans that overlap, as data and as results."""

import re

import pytest
import spacy

import bilstm_crf
from bilstm_crf import Entity, InnerRecall, Tagged

TEXT = "Bank of Oslo <b> x"
SPANS = [(0, 12, "ORG"), (8, 12, "LOC")]


def result(*spans):
    def entity(start, end, label):
        first, last = (len(TEXT[:at].split()) for at in (start, end))
        return Entity(start, end, label, TEXT[start:end], 0.5, first, last)

    return Tagged(TEXT, [entity(*span) for span in spans])


def test_scores_have_the_recall_of_inner_entities_only_for_nested_gold():
    scores = bilstm_crf.score([(TEXT, SPANS)], [(TEXT, SPANS[:1])])
    assert (scores.recall, scores.inner) == (0.5, InnerRecall(recall=0.0, gold=1, correct=0))
    assert bilstm_crf.score([(TEXT, SPANS[:1])], [(TEXT, SPANS)]).inner is None


def test_columns_have_a_level_each():
    assert "Oslo\tI-ORG\tB-LOC\n" in bilstm_crf.convert([(TEXT, SPANS)], "conll")
    with pytest.raises(ValueError, match='overlaps="longest"'):
        bilstm_crf.convert([(TEXT, SPANS)], "conllu")


def test_a_notebook_shows_spans_that_nest_and_cross():
    page = result((0, 12, "ORG"), (8, 16, "X"), (8, 12, "LOC"))._repr_html_()
    marked = re.sub(r"<.*?>", "", re.sub(r"<mark .*?>", "[", page).replace("</mark>", "]"))
    assert marked == "[Bank of [[Oslo LOC] X…] ORG][ &lt;b&gt; …X] x"


def test_spacy_has_all_entities_in_a_group_and_the_outermost_in_ents(tagger, monkeypatch):
    nlp = spacy.blank("en")
    nlp.add_pipe("bilstm_crf").tagger = tagger
    found = result((0, 7, "X"), (5, 16, "ORG"), (8, 12, "LOC"))
    monkeypatch.setattr(tagger, "tag", lambda texts, **options: [found])
    doc = nlp(TEXT)
    assert [span.label_ for span in doc.spans["bilstm_crf"]] == ["X", "ORG", "LOC"]
    assert [(span.text, span.label_) for span in doc.ents] == [("of Oslo <b>", "ORG")]
