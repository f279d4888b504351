"""Tags a column of a DataFrame, on Spark or Spark Connect."""

import hashlib
import pathlib
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import types as sql

from ._arguments import Path
from ._inputs import Recall
from ._results import Tagged
from ._tagger import Tagger, TagOptions, as_tagger

__all__ = ["tag"]

_OUTPUT = "output"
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
# The id of a Spark Connect session, and the name of a file that it has been sent.
_uploaded: set[tuple[str, str]] = set()


def tag(
    frame: DataFrame,
    model: Tagger | Path,
    column: str = "text",
    output: str = "entities",
    *,
    min_score: float = 0.0,
    recall: Recall | None = None,
    split: bool = True,
) -> DataFrame:
    """Adds a column with the entities of each row's text, or null where the text is null.

    An entity is a struct of `start`, `end`, `label`, `text` and `score`, with offsets in code
    points. The model is read here and sent to the cluster. Each worker loads it once, and tags on
    as many threads as `spark.task.cpus` gives its task.
    """
    if frame.columns.count(column) > 1:
        raise ValueError(f"several columns are called {column!r}; rename the one to tag")
    if column not in frame.columns or not isinstance(frame.schema[column].dataType, sql.StringType):
        raise ValueError(f"{column!r} is not a column of strings in {frame.schema.simpleString()}")
    if output in frame.columns:
        raise ValueError(f"there is already a column {output!r}; name another with output=")
    tagger = as_tagger("model", model)
    options: TagOptions = {"min_score": min_score, "recall": recall, "split": split}
    tagger.tag("a", **options)  # What is wrong for every row fails here, not in a task.

    pickled = pickle.dumps(tagger)
    key = hashlib.sha256(pickled).hexdigest()
    fetch = _send(frame.sparkSession, key, pickled)
    work = partial(_tag_batches, fetch, key, frame.columns.index(column), options)
    # `mapInArrow` looks each column up by its name, which may have a dot or come twice.
    numbered = frame.toDF(*(f"_{place}" for place in range(len(frame.columns))))
    schema = sql.StructType([*numbered.schema, sql.StructField(_OUTPUT, _SPARK_TYPE)])
    return numbered.mapInArrow(work, schema).toDF(*frame.columns, output)


def _send(session: Any, key: str, pickled: bytes) -> Callable[[], bytes]:
    """Sends the bytes to the cluster, and gives a function that fetches them on a worker."""
    if not type(session).__module__.startswith("pyspark.sql.connect"):
        return partial(attrgetter("value"), session.sparkContext.broadcast(pickled))

    # Spark Connect has no broadcast, and limits the size of a query, but not that of an artifact.
    name = f"bilstm-crf-{key}.pickle"
    if (session.session_id, name) not in _uploaded:
        with tempfile.TemporaryDirectory() as folder:
            file = pathlib.Path(folder, name)
            file.write_bytes(pickled)
            session.addArtifacts(str(file), file=True)
        _uploaded.add((session.session_id, name))
    return partial(_read_artifact, name)


def _read_artifact(name: str) -> bytes:
    from pyspark import SparkFiles  # Workers have it, but a client for Spark Connect may not.

    return pathlib.Path(SparkFiles.get(name)).read_bytes()


def _tag_batches(
    fetch: Callable[[], bytes],
    key: str,
    column: int,
    options: TagOptions,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    if key not in _loaded:
        _loaded.clear()
        _loaded[key] = pickle.loads(fetch())
    tagger = _loaded[key]
    task = TaskContext.get()
    tagger.threads = max(1, int(task.cpus())) if task else 1
    for batch in batches:
        rows = [_row(result) for result in tagger.tag(batch.column(column), **options)]
        yield batch.append_column(_OUTPUT, pa.array(rows, _ARROW_TYPE))


def _row(result: Tagged | None) -> list[tuple[int, int, str, str, float]] | None:
    if result is None:
        return None
    return [
        (entity.start, entity.end, entity.label, entity.text, entity.score) for entity in result
    ]
