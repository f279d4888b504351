import socket
import sys

import pytest
from pyspark.sql import SparkSession
from pyspark.sql.connect.session import SparkSession as ConnectSession

from bilstm_crf import spark

LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="module")
def cluster():
    """Two executors, each a process of its own, and a Spark Connect server, all on loopback."""
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port = probe.getsockname()[1]
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "16",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": LOOPBACK,
        "spark.connect.grpc.binding.port": str(port),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", LOOPBACK)
        patch.setenv("SPARK_LOCAL_HOSTNAME", LOOPBACK)
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("no_grpc_proxy", LOOPBACK)
        # The optimising compiler would take longer than these short jobs do.
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
        builder = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings)
        with builder.getOrCreate() as classic, ConnectSession(f"sc://{LOOPBACK}:{port}") as connect:
            yield {"classic": classic, "connect": connect}


@pytest.fixture(params=["classic", "connect"])
def session(cluster, request):
    return cluster[request.param]


def test_a_cluster_finds_what_one_process_does(session, tagger, examples):
    # Each session has a tagger of its own, so that no worker has it from the other.
    tagger = tagger.with_dictionary({"大理": "PER", type(session).__module__: "LOC"})
    texts = [None, "", *(text for text, _ in examples), " ", None]
    frame = session.createDataFrame(list(enumerate(texts)), "id int, body string").repartition(4)
    twice = spark.tag(spark.tag(frame, tagger, "body"), tagger, "body", "again")
    rows = sorted(twice.collect())
    assert [row.body for row in rows] == texts
    for text, row in zip(texts, rows, strict=True):
        assert row.again == row.entities
        if text is None:
            assert row.entities is None
        else:
            assert row.entities == [
                (e.start, e.end, e.label, e.text, e.score) for e in tagger.tag(text)
            ]


def test_a_wrong_column_is_refused_before_any_task(session, tagger):
    frame = session.createDataFrame([(1, "a")], "id int, text string")
    with pytest.raises(ValueError, match="'id' is not a column of strings"):
        spark.tag(frame, tagger, "id")
    with pytest.raises(ValueError, match="already a column 'id'"):
        spark.tag(frame, tagger, output="id")


def test_other_columns_may_have_any_names(session, tagger):
    frame = session.createDataFrame([(1, 2, 3, "王芳去了苏州。")]).toDF(
        "id", "id", "user.id", "a.text"
    )
    tagged = spark.tag(frame, tagger, "a.text", "a.entities")
    assert tagged.columns == [*frame.columns, "a.entities"]
    ((*kept, entities),) = tagged.collect()
    assert (kept, [e.text for e in entities]) == ([1, 2, 3, "王芳去了苏州。"], ["王芳", "苏州"])
    with pytest.raises(ValueError, match="several columns are called 'id'"):
        spark.tag(frame, tagger, "id")


def test_masking_applies_the_rules_and_keeps_only_the_columns_named(session, ruled_file):
    rows = [(1, "王芳", "王芳去了苏州。A-1234"), (2, "李明", None)]
    frame = session.createDataFrame(rows, "id int, author string, text string")
    with pytest.warns(UserWarning, match="leak rate"):
        masked = spark.mask(frame, ruled_file, keep_fields=["id"], labels=["PER", "ORDER_ID"])
    assert masked.columns == ["id", "text"]
    assert sorted(map(tuple, masked.collect())) == [(1, "[PER]去了苏州。[ORDER_ID]"), (2, None)]
