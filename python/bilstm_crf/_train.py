"""Training and cross-validation."""

import codecs
import json
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from typing_extensions import Unpack

from . import _native
from ._arguments import (
    Path,
    check_keywords,
    checked,
    checked_count,
    checked_path,
    is_path,
    thread_count,
    wrong_type,
)
from ._data import Data, ReadOptions, source, without_surrogates
from ._results import CrossValidation, Epoch, TypeScores
from ._tables import column_values, is_table
from ._tagger import Tagger, as_tagger

# The keywords that are short for a setting.
_SHORTHANDS = dict(_native.shorthands())
_SECONDS_BETWEEN_PROGRESS_LINES = 10
# A byte-order mark overrides any `encoding`, which is for the caller's own files.
_MARKED_UTF_8 = "utf-8-sig"


class TrainOptions(ReadOptions, total=False):
    """The keyword arguments of `train` that `cross_validate` takes too."""

    preset: str | None
    config: Path | None
    settings: Mapping[str, Any] | None
    epochs: int | None
    seed: int | None
    vectors: Path | None
    transformer: Path | None
    task: str | None
    tokenizer: str | None
    init: Tagger | Path | None
    unmarked: str | None
    threads: int | None
    device: str
    verbose: bool
    on_epoch: Callable[[Epoch], object] | None


def train(
    data: Data | None = None,
    dev: Data | None = None,
    *,
    preset: str | None = None,
    config: Path | None = None,
    settings: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    vectors: Path | None = None,
    transformer: Path | None = None,
    task: str | None = None,
    tokenizer: str | None = None,
    init: Tagger | Path | None = None,
    unmarked: str | None = None,
    teacher: Tagger | Path | None = None,
    unlabelled: Path | Iterable[Path] | None = None,
    unlabelled_texts: Iterable[str] | None = None,
    dictionary: Path | Iterable[Path] | Mapping[str, str] | None = None,
    save_teacher: Path | None = None,
    quantize: bool = False,
    checkpoint: Path | None = None,
    resume: bool = False,
    force: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    verbose: bool = True,
    on_epoch: Callable[[Epoch], object] | None = None,
    **reading: Unpack[ReadOptions],
) -> Tagger:
    """Trains a model, and gives a tagger with it.

    Args:
        data: A labelled file, or a list of them; a Hugging Face `Dataset` or a DataFrame; or
            examples, each `(tokens, tags)`, `(text, spans)` with spans `(start, end, label)`, or a
            dict like a record of JSON lines. A teacher or a dictionary, with raw text, needs none.
        dev: What the epochs are scored on. By default a part of `data` is held out.
        preset: The settings of a paper, by name. By default they are picked to suit the data.
        config: In place of a preset, a TOML file of settings; or such text, as `Tagger.config` is.
        settings: Changes to those, as in `{"encoder.hidden": 256}`.
        vectors: A file of pretrained vectors, or a Hugging Face model whose embeddings serve.
        transformer: A Hugging Face model, by name or folder, whose encoder becomes an input; `auto`
            picks one for the language. With raw text, that model teaches the fast one that you get.
        task: `spans`, `labels` or `segmentation`. By default it is told from the data.
        tokenizer: `char` or `word`: how raw text is cut. By default it is told from the data.
        init: A model to start from, whose vocabularies and labels grow.
        unmarked: What a type is in a file that never marks it, though another file or a model has
            it: `unknown`, or `outside`. By default it is told from the data.
        teacher: A model to distil: one of ours, or a Hugging Face token classifier.
        unlabelled: A file or folder of raw text for a teacher or a dictionary to label, or for
            `init` to rehearse on; or a list of them.
        unlabelled_texts: The same in memory, as a list or a column of strings.
        dictionary: Names to learn from: a file with a name and its label on each line, a list of
            such files, or a mapping from name to label.
        save_teacher: Where the teacher is saved, for `Tagger.with_fallback`.
        quantize: Whether the model gets 8-bit weights in the end.
        checkpoint: Where the run is saved between epochs and on Ctrl-C.
        resume: Whether to go on from that file, if it exists.
        force: Whether the checkpoint may replace a file of another kind, though never an input.
        device: `cpu`, `cuda` or `cuda:N`.
        verbose: Whether to print what was picked and a line an epoch, to standard error.
        on_epoch: Called after each epoch. An exception from it ends training.
        reading: Those of `ReadOptions`, such as `format`, `encoding` and `tag_column`.
    """
    options = {**locals(), **reading}
    check_keywords("train", reading, [*ReadOptions.__annotations__, *_SHORTHANDS])
    if unlabelled is not None and unlabelled_texts is not None:
        raise ValueError("give unlabelled or unlabelled_texts, not both")
    if resume and checkpoint is None:
        raise ValueError("resume needs a checkpoint")
    keywords = _keywords(data, options)
    reporter = _Reporter(options)
    with ExitStack() as stack:
        if unlabelled_texts is not None or isinstance(dictionary, Mapping):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
        if unlabelled_texts is not None:
            keywords["unlabelled"] = [_write_texts(unlabelled_texts, folder)]
        if isinstance(dictionary, Mapping):
            keywords["dictionaries"] = [_write_names(dictionary, folder)]
        native = _native.train(keywords, reporter)
    return Tagger(native, threads, device)


def cross_validate(data: Data, folds: int = 5, **options: Unpack[TrainOptions]) -> CrossValidation:
    """Scores each of so many parts of the data with a model that is trained on the others.

    A document stays in one fold. `data` and `options` are as for `train`.
    """
    check_keywords("cross_validate", options, [*TrainOptions.__annotations__, *_SHORTHANDS])
    count = checked_count("folds", folds)
    fields = _native.cross_validate(_keywords(data, options), count, _Reporter(options))
    return CrossValidation._of(fields, folds=[TypeScores._of(own) for own in fields["folds"]])


class _Reporter:
    """The native half calls these as training goes on."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._verbose = options.get("verbose", True)
        self._on_epoch = options.get("on_epoch")
        if self._on_epoch is not None and not callable(self._on_epoch):
            raise wrong_type("on_epoch", "a function", self._on_epoch)
        self._work = ""
        self._last_line = 0.0

    def note(self, text: str) -> None:
        if self._verbose:
            print(text, file=sys.stderr)

    def warning(self, text: str) -> None:
        warnings.warn(text, stacklevel=3)

    def work(self, description: str, fraction: float) -> None:
        now = time.monotonic()
        if description != self._work or now - self._last_line >= _SECONDS_BETWEEN_PROGRESS_LINES:
            self.note(f"{description}: {fraction:.0%}")
            self._work = description
            self._last_line = now

    def epoch(self, fields: dict[str, Any]) -> None:
        epoch = Epoch(**fields)
        self.note(str(epoch))
        if self._on_epoch is not None:
            self._on_epoch(epoch)


def _keywords(data: Data | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """What the native half makes its request from."""
    preset = options.get("preset")
    config = options.get("config")
    dev, checkpoint = options.get("dev"), options.get("checkpoint")
    names, teacher_file = options.get("dictionary"), options.get("save_teacher")
    if preset is not None and config is not None:
        raise ValueError("give a preset or a config, not both")
    is_text = isinstance(config, str) and "\n" in config

    settings = dict(_flatten(checked("settings", options.get("settings") or {}, Mapping)))
    for keyword, key in _SHORTHANDS.items():
        value = options.get(keyword)
        if value is None:
            continue
        # As text, any other value would be taken for the name of a model to download.
        settings[key] = checked_path(keyword, value) if key.endswith(".path") else str(value)
    return {
        "data": None if data is None else source(data, options),
        "dev": None if dev is None else source(dev, options),
        "preset": None if preset is None else checked("preset", preset, str),
        "config_file": None if config is None or is_text else checked_path("config", config),
        "config_text": config if is_text else None,
        "settings": list(settings.items()),
        "init": _model("init", options.get("init")),
        "teacher": _model("teacher", options.get("teacher")),
        "unlabelled": _unlabelled_files(options.get("unlabelled")),
        "dictionaries": [] if isinstance(names, Mapping) else _paths("dictionary", names),
        "unlabelled_encoding": options.get("encoding"),
        "save_teacher": None
        if teacher_file is None
        else checked_path("save_teacher", teacher_file),
        "quantize": bool(options.get("quantize")),
        "checkpoint": None if checkpoint is None else checked_path("checkpoint", checkpoint),
        "resume": bool(options.get("resume")),
        "force": bool(options.get("force")),
        "verbose": bool(options.get("verbose", True)),
        "threads": thread_count(options.get("threads")),
        "device": checked("device", options.get("device", "cpu"), str),
    }


def _model(name: str, given: Any) -> Any:
    if given is None:
        return None
    return checked_path(name, given) if is_path(given) else as_tagger(name, given)._native


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each dotted key, with its value as it would be typed after `--set`."""
    for name, value in settings.items():
        key = prefix + checked("the name of a setting", name, str)
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{key}.")
        elif isinstance(value, list | tuple):
            yield key, json.dumps(value, ensure_ascii=False, default=os.fspath)
        else:
            yield key, str(value)


def _paths(name: str, given: Any) -> list[str]:
    if given is None:
        return []
    listed = given if isinstance(given, Iterable) and not is_path(given) else [given]
    return [checked_path(name, path) for path in listed]


def _unlabelled_files(given: Any) -> list[str]:
    files = _paths("unlabelled", given)
    for file in files:
        if not os.path.exists(file):
            raise FileNotFoundError(
                f"unlabelled names {file!r:.200}, which is no file or folder; "
                "texts that are in memory go in unlabelled_texts="
            )
    return files


def _write_texts(texts: Iterable[str], folder: str) -> str:
    if (
        isinstance(texts, str | bytes | Mapping)
        or is_table(texts)
        or not isinstance(texts, Iterable)
    ):
        raise wrong_type("unlabelled_texts", "a list or a column of strings", texts)
    column = column_values(texts)
    if column is not None:
        texts = [text for text in column if text is not None]
    path = os.path.join(folder, "unlabelled_texts.jsonl")
    with open(path, "w", encoding=_MARKED_UTF_8) as file:
        for text in texts:
            valid = without_surrogates(checked("each of unlabelled_texts", text, str))
            print(json.dumps({"text": valid}, ensure_ascii=False), file=file)
    if os.path.getsize(path) <= len(codecs.BOM_UTF8):
        raise ValueError("unlabelled_texts is empty")
    return path


def _write_names(names: Mapping[str, str], folder: str) -> str:
    path = os.path.join(folder, "dictionary.tsv")
    with open(path, "w", encoding=_MARKED_UTF_8) as file:
        print("phrase\tlabel", file=file)
        for name, label in names.items():
            fields = checked("a name", name, str), checked("a label", label, str)
            cells = (" ".join(without_surrogates(field).split()) for field in fields)
            print("\t".join('"' + cell.replace('"', '""') + '"' for cell in cells), file=file)
    return path
