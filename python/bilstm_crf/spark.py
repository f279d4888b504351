"""Tags a column of a Spark DataFrame."""

import hashlib
import pickle
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
from pyspark import Broadcast, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import types as sql

from ._data import Path
from ._tagger import Tagger

__all__ = ["tag"]

_FIELDS = [
    ("start", sql.IntegerType(), pa.int32()),
    ("end", sql.IntegerType(), pa.int32()),
    ("label", sql.StringType(), pa.string()),
    ("text", sql.StringType(), pa.string()),
    ("score", sql.DoubleType(), pa.float64()),
]
_SPARK_TYPE = sql.ArrayType(
    sql.StructType([sql.StructField(name, kind) for name, kind, _ in _FIELDS])
)
_ARROW_TYPE = pa.list_(pa.struct([(name, kind) for name, _, kind in _FIELDS]))

# The tagger that this worker process used last, by the hash of its pickle.
_loaded: dict[str, Tagger] = {}


def tag(
    frame: DataFrame,
    model: Tagger | Path,
    column: str = "text",
    output: str = "entities",
    *,
    min_score: float = 0.0,
    split: bool = True,
) -> DataFrame:
    """Adds a column with the entities of each row's text, or null where the text is null.

    An entity is a struct of `start`, `end`, `label`, `text` and `score`, with offsets in code
    points. The model is read on the driver and broadcast. Each worker loads it once, and tags on
    as many threads as `spark.task.cpus` gives its task.
    """
    if column not in frame.columns or not isinstance(frame.schema[column].dataType, sql.StringType):
        raise ValueError(f"{column!r} is not a column of strings in {frame.schema.simpleString()}")
    if output in frame.columns:
        raise ValueError(f"there is already a column {output!r}; name another with output=")
    tagger = model if isinstance(model, Tagger) else Tagger.load(model)
    tagger.tag("a", min_score=min_score)  # What is wrong for every row fails here, not in a task.
    pickled = pickle.dumps(tagger)
    shared, key = (
        frame.sparkSession.sparkContext.broadcast(pickled),
        hashlib.sha256(pickled).hexdigest(),
    )
    work = partial(_tag_batches, shared, key, frame.columns.index(column), output, min_score, split)
    return frame.mapInArrow(
        work, sql.StructType([*frame.schema, sql.StructField(output, _SPARK_TYPE)])
    )


def _tag_batches(
    shared: "Broadcast[bytes]",
    key: str,
    column: int,
    output: str,
    min_score: float,
    split: bool,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    if key not in _loaded:
        _loaded.clear()
        _loaded[key] = pickle.loads(shared.value)
    tagger, task = _loaded[key], TaskContext.get()
    tagger.threads = max(1, int(task.cpus())) if task else 1
    for batch in batches:
        texts = batch.column(column).to_pylist()
        results = tagger.tag([text or "" for text in texts], min_score=min_score, split=split)
        rows = [
            None if text is None else [(e.start, e.end, e.label, e.text, e.score) for e in result]
            for text, result in zip(texts, results, strict=True)
        ]
        yield batch.append_column(output, pa.array(rows, _ARROW_TYPE))
