"""Training and cross-validation."""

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
_SHORTHANDS = {
    "epochs": "training.epochs",
    "seed": "training.seed",
    "vectors": "vectors.path",
    "transformer": "transformer.path",
    "task": "task",
    "tokenizer": "text.tokenizer",
}
_SECONDS_BETWEEN_PROGRESS_LINES = 10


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
    threads: int | None
    device: str
    verbose: bool
    on_epoch: Callable[[Epoch], object] | None


def train(
    data: Data,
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
    teacher: Tagger | Path | None = None,
    unlabelled: Path | Iterable[Path] | None = None,
    unlabelled_texts: Iterable[str] | None = None,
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
            dict like a record of JSON lines.
        dev: What the epochs are scored on. By default a part of `data` is held out.
        preset: The settings of a paper, by name. By default they are picked to suit the data.
        config: In place of a preset, a TOML file of settings; or such text, as `Tagger.config` is.
        settings: Changes to those, as in `{"encoder.hidden": 256}`.
        vectors: A file of pretrained vectors, or a Hugging Face model whose embeddings serve.
        transformer: A Hugging Face model, by name or folder, whose encoder becomes an input.
        task: `spans`, `labels` or `segmentation`. By default it is told from the data.
        tokenizer: `char` or `word`: how raw text is cut. By default it is told from the data.
        init: A model to start from, whose vocabularies and labels grow.
        teacher: A model to distil, such as one with a transformer.
        unlabelled: A file or folder of raw text for the teacher to label, or a list of them.
        unlabelled_texts: The same in memory, as a list or a column of strings.
        checkpoint: Where the run is saved between epochs and on Ctrl-C.
        resume: Whether to go on from that file, if it exists.
        force: Whether the checkpoint may replace a file of another kind, though never an input.
        device: `cpu`, `cuda` or `cuda:N`.
        verbose: Whether to print what was picked and a line an epoch, to standard error.
        on_epoch: Called after each epoch. An exception from it ends training.
        reading: Those of `ReadOptions`, such as `format`, `encoding` and `tag_column`.
    """
    check_keywords("train", reading, ReadOptions.__annotations__)
    options: TrainOptions = {
        "preset": preset,
        "config": config,
        "settings": settings,
        "epochs": epochs,
        "seed": seed,
        "vectors": vectors,
        "transformer": transformer,
        "task": task,
        "tokenizer": tokenizer,
        "init": init,
        "threads": threads,
        "device": device,
        "verbose": verbose,
        "on_epoch": on_epoch,
    }
    if unlabelled is not None and unlabelled_texts is not None:
        raise ValueError("give unlabelled or unlabelled_texts, not both")
    if resume and checkpoint is None:
        raise ValueError("resume needs a checkpoint")
    recipe = _recipe(options)
    reporter = _Reporter(options)
    labelled = source(data, reading)
    held = None if dev is None else source(dev, reading)
    run = {
        "teacher": None if teacher is None else as_tagger("teacher", teacher)._native,
        "unlabelled": _unlabelled_files(unlabelled),
        "unlabelled_encoding": reading.get("encoding") if unlabelled_texts is None else None,
        "checkpoint": None if checkpoint is None else checked_path("checkpoint", checkpoint),
        "resume": bool(resume),
        "force": bool(force),
        "model_files": [model for model in (teacher, init) if is_path(model)],
    }
    with ExitStack() as stack:
        if unlabelled_texts is not None:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            run["unlabelled"] = [_write_texts(unlabelled_texts, folder)]
        native = _native.train(labelled, held, recipe, run, reporter)
    reporter.conclude()
    return Tagger(native, threads, device)


def cross_validate(data: Data, folds: int = 5, **options: Unpack[TrainOptions]) -> CrossValidation:
    """Scores each of so many parts of the data with a model that is trained on the others.

    A document stays in one fold. `data` and `options` are as for `train`.
    """
    check_keywords("cross_validate", options, TrainOptions.__annotations__)
    count = checked_count("folds", folds)
    recipe = _recipe(options)
    fields = _native.cross_validate(source(data, options), count, recipe, _Reporter(options))
    return CrossValidation._of(fields, folds=[TypeScores._of(own) for own in fields["folds"]])


class _Reporter:
    """The native half calls these as training goes on."""

    def __init__(self, options: TrainOptions) -> None:
        self._verbose = options.get("verbose", True)
        self._on_epoch = options.get("on_epoch")
        if self._on_epoch is not None and not callable(self._on_epoch):
            raise wrong_type("on_epoch", "a function", self._on_epoch)
        self._work = ""
        self._last_line = 0.0
        self._best: Epoch | None = None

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

    def epoch(self, *fields: Any) -> None:
        epoch = Epoch(*fields)
        self.note(str(epoch))
        if epoch.best:
            self._best = epoch
        if self._on_epoch is not None:
            self._on_epoch(epoch)

    def conclude(self) -> None:
        best = self._best
        if best is not None and best.dev_score is not None:
            self.note(f"done: epoch {best.number} scored {100 * best.dev_score:.2f} on the dev set")


def _recipe(options: Mapping[str, Any]) -> dict[str, Any]:
    preset = options.get("preset")
    config = options.get("config")
    init = options.get("init")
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
        "preset": None if preset is None else checked("preset", preset, str),
        "config_file": None if config is None or is_text else checked_path("config", config),
        "config_text": config if is_text else None,
        "settings": list(settings.items()),
        "init": None if init is None else as_tagger("init", init)._native,
        "threads": thread_count(options.get("threads")),
        "device": checked("device", options.get("device", "cpu"), str),
    }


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


def _unlabelled_files(given: Any) -> list[str]:
    if given is None:
        return []
    listed = given if isinstance(given, Iterable) and not is_path(given) else [given]
    files = [checked_path("unlabelled", path) for path in listed]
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
    with open(path, "w", encoding="utf-8") as file:
        for text in texts:
            valid = without_surrogates(checked("each of unlabelled_texts", text, str))
            print(json.dumps({"text": valid}, ensure_ascii=False), file=file)
    if os.path.getsize(path) == 0:
        raise ValueError("unlabelled_texts is empty")
    return path
