"""Checks that Spark and DuckDB read what s3mover publishes, and plan by its statistics."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import duckdb
from pyspark.sql import SparkSession

JOIN = (
    "SELECT count(d.label), sum(f.amount) FROM fact f"
    " LEFT OUTER JOIN dim d ON f.a = d.a AND f.b = d.b AND f.c = d.c"
)


def s3mover(*args):
    done = subprocess.run(["s3mover", "--json", *args], check=True, stdout=subprocess.PIPE, text=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def publish(frame, table, bucket):
    staging = f"{bucket}/stage/{table}"
    frame.write.partitionBy("Reg").parquet(staging)
    s3mover("load", "--overwrite", "--require-success", "--table", table, staging)


def row_counts(spark):
    """Returns the counts that the planner has for the table, and the catalog for one partition."""
    spark.conf.set("spark.sql.cbo.enabled", "true")
    table = re.findall(r"rowCount=(\d+)", spark.sql("EXPLAIN COST SELECT * FROM odd").first()[0])
    spark.conf.unset("spark.sql.cbo.enabled")
    return table + re.findall(r"bytes, (\d+) rows", str(spark.sql("DESCRIBE EXTENDED odd PARTITION (reg='UP')").collect()))


def check_awkward_values(spark, bucket):
    values = ["a/b", "x=y", "50%", "%41", "é 日本", "12:30", "a+b", "'\"#?*", " pad ", "{[^]}|", "UP", None]
    rows = list(enumerate(values))
    spark.sql(f"CREATE EXTERNAL TABLE odd (id bigint) PARTITIONED BY (reg string) STORED AS PARQUET LOCATION '{bucket}/wh/odd'")
    publish(spark.createDataFrame(rows, "id bigint, Reg string"), "odd", bucket)
    assert sorted(map(tuple, spark.sql("SELECT id, reg FROM odd").collect())) == rows
    assert row_counts(spark) == ["12", "1"], row_counts(spark)

    spark.sql("ANALYZE TABLE odd PARTITION (reg) COMPUTE STATISTICS")
    spark.sql("ANALYZE TABLE odd COMPUTE STATISTICS")
    assert row_counts(spark) == ["12", "1"], row_counts(spark)
    publish(spark.createDataFrame([(100, "UP"), (101, "UP")], "id bigint, Reg string"), "odd", bucket)
    rows = [row for row in rows if row[1] != "UP"] + [(100, "UP"), (101, "UP")]
    spark.sql("REFRESH TABLE odd")
    assert row_counts(spark) == ["13", "2"], row_counts(spark)
    assert sorted(map(tuple, spark.sql("SELECT id, reg FROM odd").collect())) == rows

    # DuckDB would have to download its S3 extension, so it reads the table on disk.
    s3mover("mv", f"{bucket}/wh/odd", str(Path("odd").resolve()))
    read = duckdb.sql("SELECT id, Reg FROM read_parquet('odd/*/*', hive_partitioning = true) ORDER BY id").fetchall()
    assert [(id, None if reg == "__HIVE_DEFAULT_PARTITION__" else reg) for id, reg in read] == rows, read


def timed_join(spark):
    spark.sql("REFRESH TABLE dim")
    times = []
    for _ in range(3):
        query, start = spark.sql(JOIN), time.monotonic()
        result = query.collect()
        times.append(time.monotonic() - start)
    return spark.sql(f"EXPLAIN {JOIN}").first()[0], result, sorted(times)[1]


def check_join(spark, bucket):
    keys = "id % 300000 AS a, id % 300000 % 7 AS b, cast(id % 300000 % 1000 AS string) AS c"
    spark.sql(f"SELECT {keys}, id AS amount FROM range(6000000)").write.parquet(f"{bucket}/wh/fact")
    spark.sql(f"CREATE EXTERNAL TABLE fact (a bigint, b bigint, c string, amount bigint) STORED AS PARQUET LOCATION '{bucket}/wh/fact'")
    spark.conf.set("spark.sql.adaptive.enabled", "false")
    spark.sql(f"SELECT {keys}, rpad(id, 130, 'x') AS label, id % 2 AS p FROM range(300000)").write.partitionBy("p").csv(f"{bucket}/wh/dim")
    spark.sql(
        "CREATE EXTERNAL TABLE dim (a bigint, b bigint, c string, label string) PARTITIONED BY (p int)"
        f" ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION '{bucket}/wh/dim'"
    )
    spark.sql("ALTER TABLE dim ADD PARTITION (p=0) PARTITION (p=1)")

    report = next(record for record in s3mover("stat", "--table", "dim") if record["type"] == "statistics")
    assert 42e6 < report["size"] < 44e6 and not report["map_join"], report
    for advice in report["advice"]:
        for statement in advice.get("set", []):
            spark.sql(statement.rstrip(";"))
    plan, expected, without = timed_join(spark)
    assert "SortMergeJoin" in plan, plan

    s3mover("stat", "--update", "--table", "dim")
    plan, result, with_ours = timed_join(spark)
    assert "BroadcastHashJoin" in plan and result == expected, plan
    print(f"sort-merge join {without:.2f} s, broadcast join {with_ours:.2f} s")


if __name__ == "__main__":
    session = SparkSession.builder.getOrCreate()
    check_awkward_values(session, sys.argv[1])
    check_join(session, sys.argv[1])
