import json
import random
import signal

import pytest
from seqeval import metrics

import bilstm_crf


def write_columns(path, sentences, row="{token}\t{tag}\n"):
    blocks = []
    for tokens, tags in sentences:
        pairs = zip(tokens, tags, strict=True)
        blocks.append("".join(row.format(token=token, tag=tag) for token, tag in pairs))
    path.write_text("\n".join(blocks), "utf-8")
    return path


def test_a_file_and_any_number_of_threads_give_the_same_model(
    tagger, examples, small, saved, tmp_path
):
    lines = (json.dumps({"text": text, "label": labels}) for text, labels in examples)
    (tmp_path / "train.jsonl").write_text("\n".join(lines))
    again = bilstm_crf.train(tmp_path / "train.jsonl", offsets="code-points", threads=3, **small)
    assert saved(again) == saved(tagger)


def test_the_config_of_a_tagger_trains_it_again(tagger, examples, saved):
    again = bilstm_crf.train(examples, config=tagger.config, verbose=False)
    assert saved(again) == saved(tagger)


def test_the_last_line_of_training_has_the_score(examples, small, capsys):
    epochs = []
    bilstm_crf.train(examples, **small | {"verbose": True, "on_epoch": epochs.append})
    best = [epoch for epoch in epochs if epoch.best][-1]
    last = capsys.readouterr().err.splitlines()[-1]
    assert f"F1 {100 * best.dev_score:.2f}" in last and "held-out sentences" in last


def test_several_files_are_one_corpus(tagger, sentences, tmp_path):
    first = write_columns(tmp_path / "a.conll", sentences[:50])
    second = write_columns(tmp_path / "b.conll", sentences[50:])
    assert tagger.evaluate([first, str(second)]) == tagger.evaluate(sentences)


def test_reading_options_reach_the_reader(tagger, sentences, tmp_path):
    names = ["O", "B-人", "I-人", "B-LOC", "I-LOC"]
    numbered = [
        (tokens, [names.index(tag.replace("PER", "人")) for tag in tags])
        for tokens, tags in sentences
    ]
    path = write_columns(tmp_path / "a.txt", numbered, "x\t{tag}\t{token}\n")
    options = {"tag_names": names, "rename": {"人": "PER"}}
    assert tagger.evaluate(path, token_column=3, tag_column=2, **options).f1 == 1
    assert tagger.evaluate(numbered, **options).f1 == 1


def test_faulty_examples_can_be_left_out(tagger, examples):
    faulty = [*examples, ("王芳", [(0, 9, "PER")])]
    with pytest.raises(ValueError, match="201"):
        tagger.evaluate(faulty)
    with pytest.warns(UserWarning, match="left out"):
        assert tagger.evaluate(faulty, skip_bad=True).gold == 2 * len(examples)


def test_advice_names_keywords_and_no_flags(tmp_path):
    with pytest.raises(ValueError, match='overlaps="longest"'):
        bilstm_crf.train([("王芳去了苏州", [(0, 4, "PER"), (2, 6, "LOC")])], overlaps="error")
    (tmp_path / "a.conll").write_bytes("北 B-LOC\n京 I-LOC\n".encode("gb18030"))
    with pytest.raises(ValueError, match="encoding=") as raised:
        bilstm_crf.train(tmp_path / "a.conll")
    assert " --" not in str(raised.value)


@pytest.mark.filterwarnings("ignore")
def test_evaluation_agrees_with_seqeval(tagger, sentences):
    draw, names = random.Random(1), ["O", "O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    tokens = [tokens for tokens, _ in sentences]
    predicted = [result.tags for result in tagger.tag(tokens)]
    gold = [[draw.choice(names) if draw.random() < 0.2 else t for t in s] for s in predicted]
    with pytest.warns(UserWarning):
        scores = tagger.evaluate(zip(tokens, gold, strict=True))
    assert 0.2 < scores.f1_interval[0] < scores.f1 < scores.f1_interval[1] < 0.9
    assert scores.precision == pytest.approx(metrics.precision_score(gold, predicted))
    assert scores.recall == pytest.approx(metrics.recall_score(gold, predicted))
    assert scores.types.keys() == {"PER", "LOC"}
    assert json.loads(json.dumps(scores.to_dict()))["errors"]["missed"] > 0


@pytest.mark.filterwarnings("ignore:.*LOC")
def test_two_models_are_compared_on_the_same_sentences(tagger, model_file, examples, small):
    assert tagger.evaluate(examples).difference is None
    assert tagger.evaluate(examples, against=model_file).difference.f1_interval == (0, 0)
    assert tagger.evaluate(examples, recall=30, against=tagger).difference.f1 == 0
    without_places = [(text, spans[:1]) for text, spans in examples]
    worse = bilstm_crf.train(without_places, **small).evaluate(examples, against=tagger)
    assert worse.difference.f1 == pytest.approx(worse.f1 - tagger.evaluate(examples).f1)
    assert worse.difference.f1_interval[1] < 0


def test_evaluation_takes_a_bonus_for_recall(tagger, examples):
    assert tagger.evaluate(examples, recall=30).precision < tagger.evaluate(examples).precision


def test_a_wrong_label_ranks_first(tagger, examples):
    wrong = ("王芳去了苏州。", [(0, 2, "LOC"), (4, 6, "LOC")])
    worst = tagger.rank_by_loss([*examples[:9], wrong, *examples[9:20]])[0]
    assert (worst.line, worst.text) == (10, wrong[0])
    assert (worst.gold[0].label, worst.predicted[0].label) == ("LOC", "PER")


def test_cross_validation_scores_each_example_once(examples, small):
    found = bilstm_crf.cross_validate(examples, folds=2, **small)
    assert sum(fold.gold for fold in found.folds) == 2 * len(examples)
    assert found.mean == pytest.approx((found.folds[0].f1 + found.folds[1].f1) / 2)
    assert 0.9 < found.interval[0] <= found.mean <= found.interval[1]


def test_a_student_learns_from_text_that_only_its_teacher_labels(tagger, examples, small, tmp_path):
    labelled = [example for example in examples if "大理" not in example[0]][:20]
    texts = [text for text, _ in examples]
    (tmp_path / "raw.txt").write_text("\n".join(texts), "utf-8")
    for unlabelled in ({"unlabelled": tmp_path / "raw.txt"}, {"unlabelled_texts": texts}):
        student = bilstm_crf.train(labelled, teacher=tagger, **unlabelled, **small)
        assert student.tags == tagger.tags
        assert student.evaluate(examples).f1 == 1


@pytest.fixture
def as_in_a_terminal():
    """A shell's background job ignores SIGINT, and then Python sets no handler."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("as_in_a_terminal")
def test_ctrl_c_stops_training_and_the_run_resumes(tagger, examples, small, saved, tmp_path):
    def press(epoch):
        if epoch.number == 2:
            signal.raise_signal(signal.SIGINT)

    arguments, epochs = {**small, "checkpoint": tmp_path / "run", "resume": True}, []
    with pytest.raises(KeyboardInterrupt):
        bilstm_crf.train(examples, on_epoch=press, **arguments)
    resumed = bilstm_crf.train(examples, on_epoch=epochs.append, **arguments)
    assert epochs[0].number == 3
    assert saved(resumed) == saved(tagger)


def test_a_checkpoint_destroys_no_file(tagger, sentences, small, tmp_path):
    files = [write_columns(tmp_path / name, sentences[:20]) for name in ("a", "b", "dev", "other")]
    tagger.save(tmp_path / "init")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def train(checkpoint, force):
        # A checkpoint is written between two epochs.
        run = {"init": tmp_path / "init", "checkpoint": checkpoint, "force": force, "epochs": 2}
        bilstm_crf.train(files[:2], files[2], verbose=False, **run)

    for path in [*files[:3], tmp_path / "init"]:
        with pytest.raises(ValueError, match="already uses"):
            train(path, force=True)
    with pytest.raises(ValueError, match="force=True"):
        train(files[3], force=False)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    train(files[3], force=True)
    assert files[3].read_bytes() != before[files[3]]


@pytest.mark.parametrize(
    ("data", "options", "kind", "message"),
    [
        ([], {}, ValueError, "no labelled sentences"),
        ([(["a", "b"], ["O"])], {}, ValueError, "2 tokens"),
        (7, {}, TypeError, "labelled data must be a path"),
        ([("a", None)], {}, TypeError, "an example must be"),
        ({"train": []}, {}, TypeError, "not a dict of 'train'"),
        ("x", {"settings": {"encoder.hiden": 1}}, ValueError, "hidden"),
        ("x", {"settings": ["a=1"]}, TypeError, "settings must be a dict"),
        ("x", {"threads": 0}, ValueError, "threads"),
        (
            "x",
            {"fromat": "csv"},
            TypeError,
            r"train\(\) got an unexpected keyword argument 'fromat'",
        ),
        ("x", {"labels": "PER"}, TypeError, "labels must be a list of strings"),
        ("x", {"teacher": 1}, TypeError, "teacher must be a Tagger"),
        ("x", {"unlabelled": ["Some text."]}, FileNotFoundError, "unlabelled_texts="),
        ("x", {"vectors": 3}, TypeError, "vectors must be a path"),
        ("x", {"transformer": True}, TypeError, "transformer must be a path"),
        ("x", {"unlabelled_texts": 5}, TypeError, "unlabelled_texts must be a list"),
        ("x", {"unlabelled_texts": [["a"]]}, TypeError, "must be a string, not list"),
        ("x", {"unlabelled_texts": []}, ValueError, "unlabelled_texts is empty"),
        ("x", {"device": "cuda:first"}, ValueError, "cuda:first"),
    ],
)
def test_mistakes_are_ordinary_exceptions(data, options, kind, message):
    with pytest.raises(kind, match=message):
        bilstm_crf.train(data, **options)
