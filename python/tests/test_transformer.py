"""Our encoder and pieces beside those of `transformers`, on a tiny random model of each family."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
import transformers
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from bilstm_crf import Tagger, import_model
from bilstm_crf._native import _Transformer

FAMILIES = ["bert", "camembert", "distilbert", "electra", "ernie", "roberta", "xlm-roberta"]
LIKE_ROBERTA = ["camembert", "roberta", "xlm-roberta"]
LAYERS = 3
POSITIONS = 48
AWKWARD = [
    *["Zoë", "naïve", "Łukasz", "O'Neill", "U.S.", "co-op", "3.14", "1,000", "$5", "e=mc2"],
    *["a@b.org", "#tag", "(", "“", "—", "…", "北", "，", "😀", "Москва", "ǅ", "ﬁn", "straße"],
]
WORDS = ["Ada", "left", "the", "teapots", "in", "Oslo", "."]


def trained_tokenizer(family):
    """It knows every character of the tests, but few whole words."""
    if family in LIKE_ROBERTA:
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        ends = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    else:
        special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        ends = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))

    if family == "roberta":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=280, special_tokens=special, initial_alphabet=alphabet
        )
    elif family in LIKE_ROBERTA:
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.normalizer = normalizers.NFKC()
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        tokenizer.decoder = decoders.Metaspace()
        trainer = trainers.UnigramTrainer(vocab_size=120, special_tokens=special, unk_token="<unk>")
    else:
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=family == "distilbert")
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(vocab_size=120, special_tokens=special)
    tokenizer.train_from_iterator([" " + " ".join(AWKWARD + WORDS * 3)], trainer)
    tokenizer.post_processor = ends
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer)


def random_model(family, pieces):
    """With a head, so that its tensors' names have a prefix."""
    sizes = {"hidden_size": 40, "num_attention_heads": 4, "num_hidden_layers": LAYERS}
    sizes["hidden_dim" if family == "distilbert" else "intermediate_size"] = 72
    sizes |= {"electra": {"embedding_size": 24}, "ernie": {"use_task_id": True}}.get(family, {})
    positions = POSITIONS + (2 if family in LIKE_ROBERTA else 0)
    config = transformers.AutoConfig.for_model(
        family, vocab_size=pieces, max_position_embeddings=positions, **sizes
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForTokenClassification.from_config(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return model


@pytest.fixture(scope="module", params=FAMILIES)
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    tokenizer = trained_tokenizer(request.param)
    model = random_model(request.param, len(tokenizer))
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder), tokenizer, model


@torch.no_grad()
def hidden_states(model, ids):
    """As [layer, piece, size], with the embeddings as layer 0."""
    states = model(torch.tensor([ids]), output_hidden_states=True).hidden_states
    return torch.cat(states).numpy()


def random_ids(tokenizer, count):
    return np.random.default_rng(0).integers(5, len(tokenizer), count).tolist()


def test_every_layer_is_the_same(saved):
    folder, tokenizer, model = saved
    ids = random_ids(tokenizer, POSITIONS)
    expected = hidden_states(model, ids)
    for layer in range(1, LAYERS + 1):
        exact = _Transformer(folder, layer, layer, False).hidden_states(ids)
        np.testing.assert_allclose(exact, expected[layer], atol=5e-5)
        rounded = _Transformer(folder, layer, layer, True).hidden_states(ids)
        assert np.linalg.norm(rounded - exact) < 0.06 * np.linalg.norm(exact)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_shards_in_half_precision_are_read(dtype, tmp_path):
    tokenizer = trained_tokenizer("bert")
    model = random_model("bert", len(tokenizer)).to(dtype)
    tokenizer.save_pretrained(tmp_path)
    model.base_model.save_pretrained(tmp_path, max_shard_size="30KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 1

    ids = random_ids(tokenizer, 9)
    found = _Transformer(str(tmp_path), LAYERS, LAYERS, False).hidden_states(ids)
    np.testing.assert_allclose(found, hidden_states(model.float(), ids)[LAYERS], atol=5e-5)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("shards", [1, 2])
def test_weights_that_pytorch_saved_are_read(zipped: bool, shards: int, tmp_path: Path) -> None:
    tokenizer = trained_tokenizer("bert")
    model = random_model("bert", len(tokenizer))
    tokenizer.save_pretrained(tmp_path)
    model.config.save_pretrained(tmp_path)
    # A model that came from TensorFlow has its matrices in column order.
    for module in model.bert.encoder.modules():
        if isinstance(module, torch.nn.Linear):
            module.weight.data = module.weight.data.T.contiguous().T
    names = list(model.state_dict())
    files = {name: f"part-{place % shards}.bin" for place, name in enumerate(names)}
    if shards == 1:
        files = dict.fromkeys(names, "pytorch_model.bin")
    else:
        (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": files}))
    for file in set(files.values()):
        state = model.state_dict()
        for name in names:
            if files[name] != file:
                del state[name]
        torch.save(state, tmp_path / file, _use_new_zipfile_serialization=zipped)

    ids = random_ids(tokenizer, 9)
    found = _Transformer(str(tmp_path), LAYERS, LAYERS, False).hidden_states(ids)
    np.testing.assert_allclose(found, hidden_states(model, ids)[LAYERS], atol=5e-5)


def encoded(saved, tokens):
    """The ids of the running text, and the places of the pieces of each token, by offsets."""
    _, tokenizer, model = saved
    text = " " + " ".join(tokens) if model.config.model_type == "roberta" else " ".join(tokens)
    encoding = tokenizer(text, return_offsets_mapping=True)
    places = [[] for _ in tokens]
    for place, (_, end) in list(enumerate(encoding["offset_mapping"]))[1:-1]:
        places[text[:end].lstrip().count(" ") if end > 1 else 0].append(place)
    return encoding["input_ids"], places


def test_awkward_tokens_have_the_pieces_of_running_text(saved):
    folder, tokenizer, _ = saved
    # Chinese has no space before a token, so we leave out that piece.
    tokens = [token for token in AWKWARD if token not in "北，"]
    ids, places = encoded(saved, tokens)
    expected = [[ids[place] for place in own] for own in places]
    assert _Transformer(folder, 1, 1, False).pieces(tokens) == expected


def test_a_token_has_the_mean_vector_of_its_first_piece(saved):
    folder, tokenizer, model = saved
    tokens = [*WORDS, "Zoë", "😀"]
    ids, places = encoded(saved, tokens)
    names = tokenizer.convert_ids_to_tokens(ids)
    firsts = [next(place for place in own if names[place] not in "Ġ▁") for own in places]
    [found] = _Transformer(folder, 2, 3, False).vectors([tokens])
    np.testing.assert_allclose(found, hidden_states(model, ids)[2:].mean(0)[firsts], atol=5e-5)


def test_an_imported_classifier_has_the_logits_of_its_first_pieces(saved: Any) -> None:
    folder, tokenizer, model = saved
    ids, places = encoded(saved, WORDS)
    names = tokenizer.convert_ids_to_tokens(ids)
    firsts = [next(place for place in own if names[place] not in "Ġ▁") for own in places]
    logits = model(torch.tensor([ids])).logits[0, firsts].detach().numpy()

    tagger = import_model(folder, tag_names=["I-PER", "O"], full_precision=True)
    assert tagger.tags == ["O", "I-PER"]
    # A tagger holds the encoder's vectors in 16 bits, which moves each value by up to 2⁻¹¹ of it.
    weight = model.classifier.weight.detach().numpy()
    rounding = 2**-11 * abs(hidden_states(model, ids)[LAYERS, firsts]) @ abs(weight).T
    np.testing.assert_array_less(abs(tagger.emissions(WORDS)[:, ::-1] - logits), rounding)


def test_advice_on_importing_is_in_pythons_terms(tmp_path: Path) -> None:
    save_vocabulary(tmp_path, ["a"])
    with pytest.raises(ValueError, match=r'tag_names=\["O", "B-PER"'):
        import_model(tmp_path)
    with pytest.raises(ValueError, match="bilstm-crf import"):
        Tagger.load(tmp_path)


@pytest.mark.parametrize("lower_case", [False, True])
def test_a_vocabulary_file_alone_gives_the_same_pieces(lower_case, tmp_path):
    ids = trained_tokenizer("distilbert" if lower_case else "bert").get_vocab()
    (tmp_path / "vocab.txt").write_text("\n".join(sorted(ids, key=ids.get)), encoding="utf-8")
    if not lower_case:
        (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    random_model("bert", len(ids)).save_pretrained(tmp_path)

    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    expected = tokenizer(AWKWARD, add_special_tokens=False)["input_ids"]
    assert _Transformer(str(tmp_path), 1, 1, False).pieces(AWKWARD) == expected


def save_vocabulary(folder: Path, pieces: list[str], **config: object) -> dict[str, int]:
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]
    (folder / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")
    if config:
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    random_model("bert", len(pieces)).save_pretrained(folder)
    return {piece: place for place, piece in enumerate(pieces)}


def test_a_vocabulary_with_capitals_keeps_them_unless_told_not_to(tmp_path: Path) -> None:
    for config, expected in [({}, "Paris"), ({"do_lower_case": True}, "paris")]:
        ids = save_vocabulary(tmp_path, ["Paris", "paris"], **config)
        assert _Transformer(str(tmp_path), 1, 1, False).pieces(["Paris"]) == [[ids[expected]]]


@pytest.mark.parametrize("lower_case", [False, True])
def test_the_tokenizers_config_overrides_its_file(lower_case: bool, tmp_path: Path) -> None:
    save_vocabulary(tmp_path, ["Paris", "par", "##is"], do_lower_case=not lower_case)
    transformers.AutoTokenizer.from_pretrained(tmp_path).save_pretrained(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": lower_case}))

    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    expected = tokenizer(["Paris"], add_special_tokens=False)["input_ids"]
    assert len(expected[0]) == (2 if lower_case else 1)
    assert _Transformer(str(tmp_path), 1, 1, False).pieces(["Paris"]) == expected


@pytest.mark.parametrize("subwords", ["wordpiece", "character"])
def test_a_japanese_bert_has_its_own_pieces(subwords: str, tmp_path: Path) -> None:
    save_vocabulary(
        tmp_path,
        ["大", "学", "院", "大学", "##院", "ガ", "ス", "##ス", "A", "a"],
        tokenizer_class="BertJapaneseTokenizer",
        subword_tokenizer_type=subwords,
        do_word_tokenize=False,
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    # MeCab, which the real models have for words, gives them in NFKC.
    expected = tokenizer(["大学院", "ガス", "A"], add_special_tokens=False)["input_ids"]
    assert _Transformer(str(tmp_path), 1, 1, False).pieces(["大学院", "ｶﾞｽ", "A"]) == expected
