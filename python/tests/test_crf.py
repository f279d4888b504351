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
    assert crf.entropies(emissions) == pytest.approx([-p @ np.log(p)])


def test_the_distillation_loss_and_its_gradient_equal_enumeration():
    draw = np.random.default_rng(2)
    labels = ["O", "B-X", "I-X"]
    student = Crf(draw.normal(size=(3, 3)), labels=labels)
    teacher = Crf(draw.normal(size=(3, 3)))
    emissions, taught = draw.normal(size=(2, 1, 3, 3))
    every = itertools.product(range(3), repeat=3)
    paths = np.array([path for path in every if (0, 2) not in itertools.pairwise((0, *path))])

    def probabilities(crf, rows, temperature):
        scores = rows[0, range(3), paths].sum(1) + crf.transitions[paths[:, :-1], paths[:, 1:]].sum(
            1
        )
        return np.exp(scores / temperature - np.logaddexp.reduce(scores / temperature))

    p, q = probabilities(student, emissions, 1), probabilities(teacher, taught, 2)
    found = student.distillation_gradients(emissions, teacher, taught, temperature=2)
    assert found.losses == pytest.approx([-q @ np.log(p)])
    assert found.emissions[0] == pytest.approx(np.tensordot(p - q, np.eye(3)[paths], 1))
    gold = [[1, 2, 0]]
    overruled = student.distillation_losses(emissions, teacher, taught, tags=gold)
    assert overruled == pytest.approx(student.losses(emissions, gold))


def test_any_byte_but_zero_is_true():
    draw = np.random.default_rng(3)
    crf, emissions = Crf(draw.normal(size=(2, 2))), draw.normal(size=(1, 3, 2))
    mask = np.array([[2, 0, 255]], np.uint8)
    allowed = np.array([[[0, 2], [4, 0], [254, 0]]], np.uint8)
    found = crf.losses(emissions, allowed.view(bool), mask.view(bool))
    assert found == crf.losses(emissions, allowed != 0, mask != 0)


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
