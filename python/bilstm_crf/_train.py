"""Training."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _native
from ._data import Data, Path, source, thread_count
from ._results import Epoch
from ._tagger import Tagger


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
    task: str | None = None,
    init: Tagger | Path | None = None,
    checkpoint: Path | None = None,
    resume: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    verbose: bool = True,
    on_epoch: Callable[[Epoch], object] | None = None,
    **reading: Any,
) -> Tagger:
    """Trains a model, and gives a tagger with its best epoch.

    Args:
        data: A labelled file; or examples, each `(tokens, tags)`, `(text, spans)` with spans
            `(start, end, label)`, or a dict like a record of JSON lines.
        dev: What picks the best epoch. By default a tenth of `data` is held out.
        preset: The settings of a paper, by name. By default they are picked to suit the data.
        config: A TOML file of settings, in place of a preset.
        settings: Changes to those, as in `{"encoder.hidden": 256}`.
        vectors: A file of pretrained vectors, or a Hugging Face model folder.
        task: `spans`, `labels` or `segmentation`. By default it is told from the data.
        init: A model to start from, whose vocabularies and labels grow.
        checkpoint: Where the run is saved between epochs and on Ctrl-C.
        resume: Whether to go on from that file, if it exists.
        verbose: Whether to print what was picked and a line an epoch, to standard error.
        on_epoch: Called after each epoch. An exception from it ends training.
        reading: `format`, `encoding`, `tag_column`, `offsets`, `overlaps`, `labels` and
            `alternatives`, as on the command line.
    """
    if preset is not None and config is not None:
        raise ValueError("give a preset or a config, not both")
    if resume and checkpoint is None:
        raise ValueError("resume needs a checkpoint")
    named = {
        "training.epochs": epochs,
        "training.seed": seed,
        "vectors.path": vectors,
        "task": task,
    }
    given = {
        **(settings or {}),
        **{key: value for key, value in named.items() if value is not None},
    }
    start = init if init is None or isinstance(init, Tagger) else Tagger.load(init)

    def report(kind: str, content: Any) -> None:
        if kind == "warning":
            return warnings.warn(content, stacklevel=3)
        event = Epoch(*content) if kind == "epoch" else content
        if verbose:
            print(event, file=sys.stderr)
        if on_epoch and kind == "epoch":
            on_epoch(event)

    options = {
        "preset": preset,
        "config": config,
        "settings": list(_flatten(given)),
        "init": start and start._native,
        "checkpoint": checkpoint,
        "resume": resume,
        "threads": thread_count(threads),
        "device": device,
    }
    held = None if dev is None else source(dev, reading)
    return Tagger(_native.train(source(data, reading), held, options, report), threads, device)


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each dotted key, with its value as it would be typed after `--set`."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            yield prefix + key, json.dumps(value, ensure_ascii=False, default=os.fspath)
        else:
            yield prefix + key, str(value)
