"""A forked child has none of its parent's threads, so it would wait for ever on a shared pool."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import warnings

import pytest

import bilstm_crf

GLOBAL_THREADS = 50
EVERY_CALL = """
import os, pickle
import bilstm_crf

text = "王芳去了苏州。"
data = [(f"王芳去了苏州{day}天。", [(0, 2, "PER"), (4, 6, "LOC")]) for day in range(40)]
options = {"settings": {"encoder.hidden": 8}, "epochs": 1, "threads": 2}
tagger = bilstm_crf.train(data, **options)
bilstm_crf.train(data[:30], data[30:], init=tagger, **options)
bilstm_crf.train(data, teacher=tagger, unlabelled_texts=[text] * 40, **options)
bilstm_crf.train(data, teacher=tagger, **options)
bilstm_crf.cross_validate(data, folds=2, **options)
bilstm_crf.convert(data, "conll")
for own in (tagger, tagger.quantize().with_dictionary({"苏州": "LOC"})):
    own = pickle.loads(pickle.dumps(own))
    own.tag([text] * 40, nbest=2)
    own.evaluate(data, against=tagger)
    own.rank_by_loss(data)
    own.crf().decode([own.emissions(text)] * 40)
print(len(os.listdir("/proc/self/task")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")
def test_no_call_starts_rayons_global_pool():
    sizes = {"RAYON_NUM_THREADS": str(GLOBAL_THREADS), "OPENBLAS_NUM_THREADS": "1"}
    threads = subprocess.check_output([sys.executable, "-c", EVERY_CALL], env=os.environ | sizes)
    assert int(threads) < GLOBAL_THREADS


def test_a_forked_process_goes_on_working(tagger, examples, small):
    texts = [text for text, _ in examples]
    expected = tagger.tag(texts)

    def work():
        assert tagger.tag(texts) == expected
        assert pickle.loads(pickle.dumps(tagger)).tag(texts) == expected
        assert bilstm_crf.train(examples, **small).tag(texts) == expected

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child.start()
    child.join(120)
    assert child.exitcode == 0
