"""An error or a warning names keywords, and giving them does what it says."""

import ast
import inspect
import json
import re
import warnings
from pathlib import Path

import pytest

import bilstm_crf


def complaints(call, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            call(**options)
        except ValueError as error:
            return str(error)
    return "\n".join(str(warning.message) for warning in caught)


def advised(message, keyword):
    """The keyword argument, just as the message spells it."""
    assert not re.search(r"(^|\s)--[a-z]", message), message
    spelled = re.search(rf'\b{keyword}=("[^"]*"|\[.*?\]|\{{.*?\}}|\w+)', message)
    assert spelled, message
    return {keyword: ast.literal_eval(spelled[1])}


def record(**fields):
    return (json.dumps(fields) + "\n").encode()


@pytest.mark.parametrize(
    ("name", "content", "keyword"),
    [
        ("a.conll", "北 B-LOC\n京 I-LOC\n".encode("gb18030"), "encoding"),
        ("a.txt", b"Ada/NNP left/VBD Oslo/NNP ./.\n" * 2, "format"),
        ("a.jsonl", record(tokens=["Ada", "left"], ner_tags=[1, 0]), "tag_names"),
        ("a.conll", b"Ada B-PER\nleft OTHER\nus OTHER\n", "rename"),
        ("a.conll", b"Ada PER\nleft O\n", "task"),
        ("a.jsonl", record(text="Ada Lee", label=[[0, 7, "PER"], [3, 4, "LOC"]]), "overlaps"),
        ("a.jsonl", record(text="Ada", label=[[0, 3, "PER"]]) + b"{\n", "skip_bad"),
        ("a.conll", b"Ada B-PER B-NP\nleft O B-VP\nOslo B-LOC B-NP\n", "tag_column"),
    ],
)
def test_advice_on_reading_can_be_followed(tmp_path, name, content, keyword):
    (tmp_path / name).write_bytes(content)

    def convert(**options):
        assert bilstm_crf.convert(tmp_path / name, "conll", **options)

    assert f"{keyword}=" not in complaints(convert, **advised(complaints(convert), keyword))


def test_advice_to_tag_whole_lines_can_be_followed(small):
    tokens, tags = ["Go", "!", "Team", "won", "."], ["B-ORG", "I-ORG", "I-ORG", "O", "O"]
    taggers = []
    message = complaints(lambda: taggers.append(bilstm_crf.train([(tokens, tags)] * 200, **small)))
    text = "Go! Team won."
    assert [entity.text for entity in taggers[0].tag(text, **advised(message, "split"))] == [
        "Go! Team"
    ]
    assert "Go! Team" not in [entity.text for entity in taggers[0].tag(text)]


def test_advice_to_give_tokens_can_be_followed(tmp_path, small):
    (tmp_path / "a.conll").write_text("Ada NNP B-PER\nleft VBD O\n\n" * 100)
    settings = small["settings"] | {"columns.sizes": [4]}
    tagger = bilstm_crf.train(tmp_path / "a.conll", **small | {"settings": settings})
    with pytest.raises(ValueError, match="a list of tokens for each sentence"):
        tagger.tag("Ada left")
    assert tagger.tag([[("Ada", "NNP"), ("left", "VBD")]])[0].tags == ["B-PER", "O"]


def test_every_option_that_the_library_advises_is_a_keyword():
    sources = (Path(__file__).parents[2] / "src").rglob("*.rs")
    named = re.compile(r'Advice::(?:Option|Switch|[Vv]alue|List|Pair)\(\s*"([a-z-]+)"')
    flags = {flag for path in sources for flag in named.findall(path.read_text("utf-8"))}
    renamed = {"from": "format", "set": "settings", "tags": "tags_file"}
    keywords = {renamed.get(flag, flag.replace("-", "_")) for flag in flags}
    known = {*bilstm_crf.ReadOptions.__annotations__, *bilstm_crf.TagOptions.__annotations__}
    for function in bilstm_crf.__all__:
        if inspect.isfunction(getattr(bilstm_crf, function)):
            known |= inspect.signature(getattr(bilstm_crf, function)).parameters.keys()
    assert len(keywords) > 10
    assert keywords <= known
