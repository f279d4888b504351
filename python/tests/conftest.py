import random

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
    settings = {"encoder.hidden": 16, "tokens": {"size": 16}, "training.rate": 0.02}
    return {"settings": settings, "epochs": 6, "verbose": False}


@pytest.fixture(scope="session")
def tagger(examples, small):
    return bilstm_crf.train(examples, **small)
