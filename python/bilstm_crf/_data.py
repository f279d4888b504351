"""Labelled data, and the options for reading it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, TypedDict

from . import _native
from ._arguments import Path, checked, checked_path, checked_strings, is_path, wrong_type
from ._results import Entity, Tagged
from ._tables import is_table, table_rows

Example = tuple[Any, Any] | Mapping[str, Any] | Tagged
Data = Path | Iterable[Path] | Iterable[Example]

_SURROGATE = re.compile("[\ud800-\udfff]")


class ReadOptions(TypedDict, total=False):
    """How to read labelled data. What is left out is told from the data."""

    format: str | None
    """The layout of a file, such as `conll`, `jsonl` or `brat`: the command's `--from`."""
    encoding: str | None
    """The encoding of a file that is not in UTF-8, such as `gb18030`."""
    token_column: str | int | None
    """The column of the tokens: a number from 1, or a name."""
    tag_column: str | int | None
    """The column of the tags or spans: a number from 1, or a name."""
    tags_file: Path | None
    """The file of tags that goes with a file of tokens: the command's `--tags`."""
    tag_names: Sequence[str]
    """The name of each tag, if the data has them as numbers from 0."""
    rename: Mapping[str, str]
    """A new name for each of some types or labels."""
    labels: Sequence[str]
    """The entity types to keep; all by default."""
    offsets: Literal["code-points", "utf-16", "graphemes", "bytes", "tokens"] | None
    """What the offsets of spans count. In memory they count code points by default."""
    ends: Literal["excluded", "included"] | None
    """Whether a span includes its end."""
    overlaps: Literal["keep", "widen", "longest", "error"]
    """What to do with spans that overlap. By default all are kept, as nested entities."""
    alternatives: bool
    """Whether `NN|SYM` means one of two labels."""
    skip_bad: bool
    """Whether to leave out faulty records, with a warning, and not to raise an error."""
    keep_untouched: bool
    """Whether to keep the long runs of records in doccano's export that seem unreviewed."""


def source(data: Data, reading: Mapping[str, Any]) -> _native.Source:
    """Data that is yet to be read."""
    options = _native_options(reading)
    if is_path(data):
        return _native.Source.of_files([checked_path("data", data)], options)
    if isinstance(data, Mapping):
        keys = ", ".join(map(repr, list(data)[:5]))
        raise TypeError(f"expected a list of examples or one split, not a dict of {keys}")
    if is_table(data):
        # Its other columns may hold anything, such as dates.
        return _records(table_rows(data), options, skips_unknown_values=True)
    if isinstance(data, bytes) or not isinstance(data, Iterable):
        raise wrong_type("labelled data", "a path, a table or a list of examples", data)
    examples: list[Any] = list(data)
    if examples and all(is_path(example) for example in examples):
        return _native.Source.of_files([checked_path("data", path) for path in examples], options)
    return _native.Source.of_pairs(examples, options) or _records(map(_record, examples), options)


def without_surrogates(text: str) -> str:
    """Half of a surrogate pair is no character, but a Python string may hold one."""
    return _SURROGATE.sub("\ufffd", text)


def _native_options(reading: Mapping[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name in ReadOptions.__annotations__:
        value = reading.get(name)
        if value is None:
            options[name] = None
        elif name in ("token_column", "tag_column") and isinstance(value, Integral):
            options[name] = str(value)
        elif name in ("tag_names", "labels"):
            options[name] = checked_strings(name, value)
        elif name in ("alternatives", "skip_bad", "keep_untouched"):
            options[name] = bool(value)
        elif name == "tags_file":
            options[name] = checked_path(name, value)
        elif name == "rename":
            pairs = checked(name, value, Mapping).items()
            options[name] = [tuple(checked_strings("rename's names", pair)) for pair in pairs]
        else:
            options[name] = checked(name, value, str)
    return options


def _records(
    records: Iterable[Mapping[str, Any]],
    options: dict[str, Any],
    *,
    skips_unknown_values: bool = False,
) -> _native.Source:
    """Records have so many forms that they are left to the reader of JSON lines."""

    def plain(value: Any) -> object:
        if hasattr(value, "tolist"):  # NumPy's arrays and numbers
            return value.tolist()
        if isinstance(value, Tagged):
            return value.entities
        if isinstance(value, Entity):
            return value.to_dict()
        if skips_unknown_values:
            return None
        raise TypeError(f"an example cannot hold a {type(value).__name__}")

    lines = "\n".join(json.dumps(record, ensure_ascii=False, default=plain) for record in records)
    return _native.Source.of_records(without_surrogates(lines).encode(), options)


def _record(example: Example) -> Mapping[str, Any]:
    if isinstance(example, Mapping):
        return dict(example)
    if isinstance(example, Tagged):
        return {"text": example.text, "entities": example.entities}
    expected = "(tokens, tags), (text, spans) or a dict"
    if isinstance(example, str) or not isinstance(example, Sequence) or len(example) != 2:
        raise wrong_type("an example", expected, example)
    text, labels = example
    if not isinstance(labels, Iterable):
        raise wrong_type("an example", expected, example)
    if not isinstance(text, str):
        return {"tokens": text, "tags": labels}
    if isinstance(labels, Mapping):
        return {"text": text, **labels}
    labels = list(labels)
    if labels and isinstance(labels[0], str):
        return {"tokens": list(text), "tags": labels}
    return {"text": text, "label": labels}
