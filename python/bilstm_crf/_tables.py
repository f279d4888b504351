"""Columns and tables of pandas, Arrow, Polars and Hugging Face, as plain lists.

They are told by their methods, so that none of those packages is imported.
"""

from collections.abc import Iterator, Mapping
from typing import Any

_UNKNOWN_TAG = "?"


def is_table(value: object) -> bool:
    return hasattr(type(value), "columns") or hasattr(type(value), "column_names")


def column_values(column: Any) -> list[Any] | None:
    """The values, with `None` for each null; or `None` if this is no column."""
    if hasattr(column, "to_pylist"):  # Arrow
        return list(column.to_pylist())
    if hasattr(column, "isna"):  # pandas
        pairs = zip(column.tolist(), column.isna(), strict=True)
        return [None if is_null else value for value, is_null in pairs]
    package = type(column).__module__.partition(".")[0]
    if package == "polars" and hasattr(column, "to_list"):
        return list(column.to_list())  # To iterate would give a Series for each list.
    if package == "datasets":
        return list(column)
    return None


def table_rows(table: Any) -> Iterator[dict[str, Any]]:
    """Each row as a dict, without its nulls."""
    if hasattr(type(table), "features"):  # Hugging Face
        rows = (_with_names(row, table.features) for row in table.with_format(None))
    else:
        names = table.column_names if hasattr(type(table), "column_names") else list(table.columns)
        columns = [column_values(table[name]) or [] for name in names]
        rows = (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))
    for row in rows:
        yield {str(name): value for name, value in row.items() if value is not None}


def _with_names(value: Any, feature: Any) -> Any:
    """A value of a `Dataset`, with the name of each `ClassLabel` in place of its number."""
    if value is None or feature is None:
        return value
    if hasattr(feature, "int2str"):
        return feature.int2str(value) if value >= 0 else _UNKNOWN_TAG
    if isinstance(value, Mapping):
        fields = feature if isinstance(feature, Mapping) else {}
        named = {key: _with_names(item, fields.get(key)) for key, item in value.items()}
        return _as_spans(named) if isinstance(named.get("start"), list) else named
    if isinstance(value, list):
        inner = feature[0] if isinstance(feature, list) else getattr(feature, "feature", None)
        return [_with_names(item, inner) for item in value]
    return value


def _as_spans(fields: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """A `Sequence` of dicts is stored as a dict of lists."""
    rows = zip(*fields.values(), strict=True)
    return [dict(zip(fields, values, strict=True)) for values in rows]
