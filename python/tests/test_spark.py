import sys

import pytest
from pyspark.sql import SparkSession

from bilstm_crf import spark


@pytest.fixture(scope="module")
def session():
    """Two executors, each a process of its own, on loopback."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SPARK_LOCAL_IP", "SPARK_LOCAL_HOSTNAME"):
            patch.setenv(name, "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.cores.max": "2",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "16",
        }
        with (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config(map=settings)
            .getOrCreate() as session
        ):
            yield session


def test_a_cluster_finds_what_one_process_does(session, tagger, examples):
    texts = [None, "", *(text for text, _ in examples), " ", None]
    frame = session.createDataFrame(enumerate(texts), "id int, body string").repartition(6)
    rows = sorted(spark.tag(frame, tagger, "body").collect())
    assert [row.body for row in rows] == texts
    for text, row in zip(texts, rows, strict=True):
        if text is None:
            assert row.entities is None
        else:
            assert row.entities == [
                (e.start, e.end, e.label, e.text, e.score) for e in tagger.tag(text)
            ]


def test_a_wrong_column_is_refused_on_the_driver(session, tagger):
    frame = session.createDataFrame([(1, "a")], "id int, text string")
    with pytest.raises(ValueError, match="'id' is not a column of strings"):
        spark.tag(frame, tagger, "id")
    with pytest.raises(ValueError, match="already a column 'id'"):
        spark.tag(frame, tagger, output="id")
