import pytest

import bilstm_crf


def test_a_tagger_is_scored_as_it_tags(tagger, examples):
    own = tagger.with_dictionary({"苏州": "PER"})
    gold = [*examples[:40], ("芳州京。", [])]
    seen = set()
    for scored, options in [(tagger, {}), (own, {}), (tagger, {"min_score": 0.99})]:
        expected = bilstm_crf.score(gold, scored.tag([text for text, _ in gold], **options))
        found = scored.evaluate(gold, **options)
        assert (found.types, found.f1_interval) == (expected.types, expected.f1_interval)
        seen.add(found.f1)
    assert len(seen) == 3


def test_score_takes_files_or_examples(tmp_path):
    gold = [(["New", "York", "Ada"], ["B-LOC", "I-LOC", "B-PER"])]
    predicted = [(["New", "York", "Ada"], ["I-LOC", "I-LOC", "B-PER"])]
    both = tmp_path / "both.conll"
    both.write_text("New B-LOC I-LOC\nYork I-LOC I-LOC\nAda B-PER O\n")
    with pytest.warns(UserWarning, match="I-LOC"):
        assert bilstm_crf.score(gold, predicted).f1 == 1
    assert bilstm_crf.score(both).recall == 0.5
    assert bilstm_crf.score(both, strict=True).recall == 0
    assert bilstm_crf.score(both, labels=["LOC"]).types.keys() == {"LOC"}
    with pytest.raises(ValueError, match="apart"):
        bilstm_crf.score(gold)
