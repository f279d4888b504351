import http.client
import json
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from transformers import BertConfig, BertModel

from bilstm_crf import Tagger


@pytest.fixture(scope="module")
def ask(example_folder, ruled_file):
    """Starts the service on loopback, and gives a function that sends it a request."""
    command = [sys.executable, example_folder / "serve.py", ruled_file, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:

        def request(method, path, body=None, **headers):
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                connection.request(method, path, body, headers)
                response = connection.getresponse()
                return response.status, json.load(response)

        try:
            address, _, port = service.stdout.readline().strip().rpartition(":")
            assert address == "listening on http://127.0.0.1"
            yield request
        finally:
            service.terminate()


def test_the_service_answers_many_clients_as_the_tagger_does(ask, ruled_file, examples):
    tagger = Tagger.load(ruled_file)
    texts = [text for text, _ in examples[:15]] + ["\ud842"]
    with ThreadPoolExecutor(8) as clients:
        answers = clients.map(lambda text: ask("POST", "/tag", json.dumps({"text": text})), texts)
    assert list(answers) == [(200, result.to_dict()) for result in tagger.tag(texts)]

    answer = ask("POST", "/tag", json.dumps({"texts": texts, "nbest": 2}))
    assert answer == (200, [result.to_dict() for result in tagger.tag(texts, nbest=2)])


def test_the_service_masks_by_the_models_rules(ask):
    request = {"text": "王芳去了苏州。A-1234", "labels": ["PER", "ORDER_ID"]}
    assert ask("POST", "/mask", json.dumps(request)) == (200, {"text": "[PER]去了苏州。[ORDER_ID]"})


def test_the_service_names_a_fault_and_goes_on(ask):
    faults = {
        "{": "line 1",
        "[]": "expected an object",
        '{"txet": "a"}': "text",
        '{"texts": [null]}': "None",
        '{"text": "a", "min_score": 2}': "from 0 to 1",
    }
    for body, cause in faults.items():
        status, answer = ask("POST", "/tag", body)
        assert status == 400
        assert cause in answer["error"]
    assert ask("POST", "/tag", **{"Content-Length": "99999999"})[0] == 413
    assert ask("GET", "/elsewhere")[0] == 404
    assert ask("GET", "/health")[1]["task"] == "spans"


def test_the_transformer_example_saves_a_model_that_tags(
    example_folder, tmp_path, monkeypatch, capsys
):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ada", "left", "os", "##lo"]
    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(pieces), intermediate_size=32, **shape)
    BertModel(config).save_pretrained(tmp_path / "bert")
    (tmp_path / "bert" / "vocab.txt").write_text("\n".join(pieces))
    data = tmp_path / "a.conll"
    data.write_text("Oslo B-LOC\nleft O\nAda B-PER\n\nAda B-PER\nleft O\nOslo B-LOC\n\n" * 200)

    options = [
        "--model",
        tmp_path / "bert",
        "--output",
        tmp_path / "out",
        "--text",
        "Ada left Oslo",
    ]
    monkeypatch.setattr(sys, "argv", [str(argument) for argument in ["", data, data, *options]])
    runpy.run_path(example_folder / "transformer_crf.py", run_name="__main__")
    assert capsys.readouterr().out.splitlines()[-1] == "Ada/B-PER left/O Oslo/B-LOC"
    assert (tmp_path / "out" / "head.pt").exists()
