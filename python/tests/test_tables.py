import datasets
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bilstm_crf

TEXTS = ["王芳去了苏州。", None, "", "李明喜欢大理。"]


@pytest.mark.parametrize(
    "column",
    [
        lambda: pd.Series(TEXTS, index=[7, 5, 3, 1]),
        lambda: pd.Series(TEXTS, dtype=object),
        lambda: pd.Series(TEXTS, dtype="string"),
        lambda: pd.Series(TEXTS, dtype="category"),
        lambda: pa.array(TEXTS),
        lambda: pa.chunked_array([TEXTS[:2], TEXTS[2:]]),
        lambda: pl.Series(TEXTS),
        lambda: datasets.Dataset.from_dict({"text": TEXTS})["text"],
    ],
)
def test_a_null_in_a_column_gives_a_null(tagger, column):
    assert tagger.tag(column()) == [None if text is None else tagger.tag(text) for text in TEXTS]


def test_a_column_may_hold_lists_of_tokens(tagger):
    tokens = pa.array([None, list(TEXTS[0])])
    for column in (tokens, tokens.to_pandas()):
        assert tagger.tag(column) == [None, tagger.tag_tokens(list(TEXTS[0]))]


def test_an_error_counts_the_nulls_before_its_text(tagger):
    with pytest.raises(ValueError, match="text 3.*DOG"):
        tagger.tag(pa.array(TEXTS), pinned=[[], None, [], [(0, 1, "DOG")]])


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table, datasets.Dataset.from_dict])
def test_a_whole_table_is_not_tagged(tagger, table):
    with pytest.raises(TypeError, match=r"\['text'\]"):
        tagger.tag(table({"text": TEXTS}))


@pytest.mark.parametrize("texts", [TEXTS, TEXTS[::3]])
def test_results_explode_into_a_row_an_entity(tagger, texts):
    frame = pd.DataFrame({"text": texts})
    frame["entities"] = tagger.tag(frame["text"])
    entities = frame.explode("entities")["entities"].dropna()
    assert [entity.text for entity in entities] == ["王芳", "苏州", "李明", "大理"]


def test_a_dataset_trains_with_the_names_of_its_class_labels(sentences, small, saved):
    label = datasets.ClassLabel(names=["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])
    features = {"tokens": datasets.Sequence(datasets.Value("string"))}
    features["ner_tags"] = datasets.Sequence(label)
    rows = [{"tokens": tokens, "ner_tags": label.str2int(tags)} for tokens, tags in sentences]
    dataset = datasets.Dataset.from_list(rows, datasets.Features(features))

    tagger = bilstm_crf.train(dataset, **small)
    assert saved(tagger) == saved(bilstm_crf.train(sentences, **small))
    for form in (dataset.with_format("numpy"), dataset.to_iterable_dataset()):
        assert tagger.evaluate(form) == tagger.evaluate(sentences)
    with pytest.raises(TypeError, match="one split"):
        bilstm_crf.train(datasets.DatasetDict(train=dataset))


def test_a_dataset_may_have_spans(tagger, examples):
    label = datasets.ClassLabel(names=["PER", "LOC"])
    span = {"start": datasets.Value("int32"), "end": datasets.Value("int32"), "label": label}
    features = {"text": datasets.Value("string"), "spans": datasets.Sequence(span)}
    rows = []
    for text, spans in examples:
        starts, ends, labels = zip(*spans, strict=True)
        columns = {"start": starts, "end": ends, "label": label.str2int(labels)}
        rows.append({"text": text, "spans": columns})
    dataset = datasets.Dataset.from_list(rows, datasets.Features(features))
    assert tagger.evaluate(dataset) == tagger.evaluate(examples)


def test_a_data_frame_is_labelled_data_whatever_else_it_holds(tagger, sentences):
    frame = pd.DataFrame(sentences, columns=["tokens", "tags"])
    frame["seen"] = pd.Timestamp("2020-01-01")
    frame["features"] = float("nan")
    for table in (frame, pa.Table.from_pandas(frame), pl.from_pandas(frame)):
        assert tagger.evaluate(table) == tagger.evaluate(sentences)


def test_a_column_of_results_counts_as_labels(tagger, examples):
    frame = pd.DataFrame({"text": [text for text, _ in examples]})
    results = tagger.tag(frame["text"])
    for column in (results, [result.entities for result in results]):
        assert tagger.evaluate(frame.assign(entities=column)) == tagger.evaluate(examples)


def test_a_table_is_no_dictionary(tagger):
    with pytest.raises(TypeError, match="a dictionary must be"):
        tagger.with_dictionary(pd.DataFrame({"phrase": ["苏州"], "label": ["PER"]}))
