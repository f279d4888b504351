"""What is to be tagged, in the forms that the native half takes."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from ._arguments import checked, checked_count, wrong_type
from ._data import without_surrogates
from ._results import Entity
from ._tables import column_values, is_table

Tokens = Sequence[str] | Sequence[Sequence[str]]
Pin = tuple[int, int, str]
Recall = float | Mapping[str, float]
Text = str | tuple[list[str], list[str]]
"""A string; or tokens, and the values of their extra columns, token by token."""


def many_texts(texts: Any) -> list[Text | None]:
    """Only a column may have nulls. In a list, a `None` is more likely a slip."""
    if isinstance(texts, Mapping) or is_table(texts):
        kind = type(texts).__name__
        raise TypeError(f"expected texts, not a {kind}; give one of its fields, such as ['text']")
    column = column_values(texts)
    if column is not None:
        return [None if text is None else one_text(text) for text in column]
    if isinstance(texts, bytes) or not isinstance(texts, Iterable):
        raise wrong_type("what is tagged", "a string, or a list of strings", texts)
    return [one_text(text) for text in texts]


def one_text(text: Any) -> Text:
    if isinstance(text, str):
        return text
    if isinstance(text, bytes | Mapping | set | frozenset) or not isinstance(text, Iterable):
        raise wrong_type("a text", "a string or a list of tokens", text)
    rows = [row if isinstance(row, tuple | list) else (row,) for row in text]
    if not all(isinstance(value, str) for row in rows for value in row):
        raise TypeError(f"a token must be a string, or a tuple of strings: {text!r:.60}")
    if not all(row and row[0] and len(row) == len(rows[0]) for row in rows):
        raise ValueError(f"a token is empty, or has more columns than another: {text!r:.60}")
    tokens = [without_surrogates(row[0]) for row in rows]
    return tokens, [without_surrogates(value) for row in rows for value in row[1:]]


def valid_text(text: Text) -> Text:
    return without_surrogates(text) if isinstance(text, str) else text


def pins(spans: Any) -> list[Pin]:
    if isinstance(spans, str | Mapping) or not isinstance(spans, Iterable):
        raise wrong_type("pinned", "a list of (start, end, label) for each text", spans)
    return [_pin(span) for span in spans]


def _pin(span: Any) -> Pin:
    if isinstance(span, Entity):
        fields = [span.start, span.end, span.label]
    elif isinstance(span, Mapping):
        fields = [span[key] for key in ("start", "end", "label") if key in span]
    else:
        fields = list(span) if isinstance(span, Iterable) else []
    if len(fields) != 3:
        raise wrong_type("a pinned span", "(start, end, label)", span)
    start = checked_count("the start of a pinned span", fields[0])
    end = checked_count("the end of a pinned span", fields[1])
    return start, end, checked("the label of a pinned span", fields[2], str)


def recall_bonuses(recall: Recall | None) -> list[tuple[str | None, float]]:
    """Each type, or `None` for all, with its bonus."""
    if recall is None:
        return []
    if isinstance(recall, Mapping):
        return [
            (checked("a type in recall", name, str), checked("a bonus in recall", bonus, Real))
            for name, bonus in recall.items()
        ]
    if not isinstance(recall, Real):
        raise wrong_type("recall", "a number, or a dict of one for each type", recall)
    return [(None, float(recall))]
