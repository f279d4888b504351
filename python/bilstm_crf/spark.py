"""Tags or masks a column of a DataFrame, on Spark or Spark Connect."""

import hashlib
import pathlib
import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import types as sql

from ._arguments import Path, checked_strings
from ._inputs import Recall
from ._results import Tagged
from ._tagger import Tagger, TagOptions, as_tagger

__all__ = ["mask", "tag"]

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
    if output in frame.columns:
        raise ValueError(f"there is already a column {output!r}; name another with output=")
    options: TagOptions = {"min_score": min_score, "recall": recall, "split": split}
    tagged = _with_output(frame, as_tagger("model", model), column, options, masks=False)
    return tagged.toDF(*frame.columns, output)


def mask(
    frame: DataFrame,
    model: Tagger | Path,
    column: str = "text",
    *,
    keep_fields: Sequence[str] = (),
    leak_rate: float | None = None,
    labels: Sequence[str] | None = None,
    recall: Recall | None = None,
) -> DataFrame:
    """A frame of only the columns `keep_fields`, and `column` as `Tagged.masked` gives it.

    The other options are as for `Tagger.tag`, and the model is sent as for `tag`.
    """
    kept = [name for name in checked_strings("keep_fields", keep_fields) if name != column]
    for name in kept:
        if frame.columns.count(name) != 1:
            raise ValueError(f"{name!r} is not just one column of {frame.schema.simpleString()}")
    options: TagOptions = {"leak_rate": leak_rate, "labels": labels, "recall": recall}
    masked = _with_output(frame, as_tagger("model", model), column, options, masks=True)
    places = [f"_{frame.columns.index(name)}" for name in kept]
    return masked.select(*places, _OUTPUT).toDF(*kept, column)


def _with_output(
    frame: DataFrame, tagger: Tagger, column: str, options: TagOptions, *, masks: bool
) -> DataFrame:
    """The frame with its columns named by their places, and one more for the results."""
    if frame.columns.count(column) > 1:
        raise ValueError(f"several columns are called {column!r}; rename the one to tag")
    if column not in frame.columns or not isinstance(frame.schema[column].dataType, sql.StringType):
        raise ValueError(f"{column!r} is not a column of strings in {frame.schema.simpleString()}")
    trial = tagger.tag("a", **options)  # What is wrong for every row fails here, not in a task.
    if masks and tagger.task != "spans":
        raise ValueError(f"masking hides entities, but the model's task is {tagger.task}")
    if masks and trial._leak_warning is not None:
        warnings.warn(trial._leak_warning, stacklevel=3)

    pickled = pickle.dumps(tagger)
    key = hashlib.sha256(pickled).hexdigest()
    fetch = _send(frame.sparkSession, key, pickled)
    work = partial(_tag_batches, fetch, key, frame.columns.index(column), options, masks)
    # `mapInArrow` looks each column up by its name, which may have a dot or come twice.
    numbered = frame.toDF(*(f"_{place}" for place in range(len(frame.columns))))
    output = sql.StructField(_OUTPUT, sql.StringType() if masks else _SPARK_TYPE)
    return numbered.mapInArrow(work, sql.StructType([*numbered.schema, output]))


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
    masks: bool,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    if key not in _loaded:
        _loaded.clear()
        _loaded[key] = pickle.loads(fetch())
    tagger = _loaded[key]
    task = TaskContext.get()
    tagger.threads = max(1, int(task.cpus())) if task else 1
    row_of, kind = (Tagged.masked, pa.string()) if masks else (_entities, _ARROW_TYPE)
    for batch in batches:
        results: list[Tagged | None] = list(tagger.tag(batch.column(column), **options))
        rows = [None if result is None else row_of(result) for result in results]
        yield batch.append_column(_OUTPUT, pa.array(rows, kind))


def _entities(result: Tagged) -> list[tuple[int, int, str, str, float]]:
    return [
        (entity.start, entity.end, entity.label, entity.text, entity.score) for entity in result
    ]
