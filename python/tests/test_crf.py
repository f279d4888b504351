import itertools
import pickle

import numpy as np
import pytest

from bilstm_crf import Crf


def test_everything_equals_enumeration():
    draw = np.random.default_rng(1)
    shapes = [(3, 3), 3, 3, (1, 4, 3)]
    transitions, start, end, emissions = (draw.normal(size=shape) for shape in shapes)
    crf = pickle.loads(pickle.dumps(Crf(transitions, start, end)))
    paths = np.array(list(itertools.product(range(3), repeat=4)))
    scores = emissions[0, range(4), paths].sum(1) + start[paths[:, 0]] + end[paths[:, -1]]
    scores += transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    log_z = np.logaddexp.reduce(scores)
    p, one_hot = np.exp(scores - log_z), np.eye(3)[paths]
    marginals = np.tensordot(p, one_hot, 1)

    assert crf.log_partitions(emissions) == pytest.approx([log_z])
    assert crf.losses(emissions, paths[7:8]) == pytest.approx([log_z - scores[7]])
    assert crf.marginals(emissions)[0] == pytest.approx(marginals)
    assert crf.gradients(emissions, paths[7:8]).emissions[0] == pytest.approx(
        marginals - one_hot[7]
    )
    assert crf.decode(emissions) == [paths[p.argmax()].tolist()]
    best = [(paths[i].tolist(), pytest.approx(p[i])) for i in np.argsort(-p)[:5]]
    assert crf.nbest(emissions, 5) == [best]


def test_a_scheme_and_partial_labels():
    crf, emissions = Crf(np.zeros((3, 3)), labels=["O", "B-X", "I-X"]), np.zeros((1, 2, 3))
    assert np.exp(crf.log_partitions(emissions)) == pytest.approx([5])
    allowed = np.array([[[False, True, False], [True, True, True]]])
    assert crf.losses(emissions, allowed) == pytest.approx([np.log(5 / 3)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Crf(np.zeros((2, 3))), r"transitions of shape \(2, 2\)"),
        (lambda: Crf(np.zeros((2, 2)), labels=["O"]), "expected 2 labels"),
        (lambda: Crf(np.zeros((2, 2))).decode(np.zeros((4, 2))), "emissions of shape"),
        (lambda: Crf(np.zeros((2, 2))).decode(np.zeros((1, 4, 2)), [[1]]), "mask of shape"),
        (lambda: Crf(np.zeros((2, 2))).decode(np.full((1, 4, 2), np.nan)), "NaN"),
    ],
)
def test_bad_arrays_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
