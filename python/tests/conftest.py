import random
from pathlib import Path

import pytest

import bilstm_crf

PEOPLE = ["王芳", "李明", "赵静", "𠮷田"]
PLACES = ["北京", "苏州", "乌鲁木齐", "大理"]


def invent(count, seed):
    """Sentences as (text, spans)."""
    draw = random.Random(seed)
    for _ in range(count):
        opening, verb = draw.choice(["", "昨天", "听说"]), draw.choice(["去了", "离开", "喜欢"])
        person, place = draw.choice(PEOPLE), draw.choice(PLACES)
        text = f"{opening}{person}{verb}{place}。"
        named = [(person, "PER"), (place, "LOC")]
        yield text, [(text.index(n), text.index(n) + len(n), label) for n, label in named]


@pytest.fixture(scope="session")
def examples():
    return list(invent(200, seed=1))


@pytest.fixture(scope="session")
def small():
    """Arguments of `train` for a model that is ready in a moment."""
    settings = {"encoder.hidden": 16, "tokens": {"size": 16}, "training.learning_rate": 0.02}
    return {"settings": settings, "epochs": 6, "verbose": False}


@pytest.fixture(scope="session")
def tagger(examples, small):
    return bilstm_crf.train(examples, **small)


@pytest.fixture(scope="session")
def sentences(examples):
    """The examples as (tokens, tags)."""
    pairs = []
    for text, spans in examples:
        tags = ["O"] * len(text)
        for start, end, label in spans:
            tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
        pairs.append((list(text), tags))
    return pairs


@pytest.fixture(scope="session")
def model_file(tagger, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.model"
    tagger.save(path)
    return path


@pytest.fixture(scope="session")
def ruled_file(tagger, tmp_path_factory):
    """A quantized model that finds `A-1234` and its like by a rule."""
    path = tmp_path_factory.mktemp("model") / "ruled.model"
    tagger.with_rules(patterns={"ORDER_ID": r"A-\d+"}).quantize().save(path)
    return path


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Gives the bytes of a tagger's model file."""
    path = tmp_path_factory.mktemp("saved") / "any.model"

    def content(tagger):
        tagger.save(path)
        return path.read_bytes()

    return content


@pytest.fixture(scope="session")
def example_folder():
    return Path(__file__).parents[1] / "examples"
