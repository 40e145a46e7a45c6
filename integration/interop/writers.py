"""Writes the same rows with pyarrow, polars, DuckDB and Spark, each into a staging directory named after it.

Every writer spells the partition values in its own way. Each also adds a file without rows.
"""

import datetime
import decimal
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
from pyarrow import parquet
from pyspark.sql import SparkSession

MOMENT = datetime.datetime.fromisoformat("2027-01-02 03:04:05")
KEYS = {
    "s": pa.array(["a/b c:50%", None, "München"]),
    "i": pa.array([-1, None, 7], pa.int32()),
    "b": pa.array([True, None, False]),
    "d": pa.array([MOMENT.date(), None, MOMENT.date()]),
    "ts": pa.array([MOMENT, None, MOMENT.replace(microsecond=120000)], pa.timestamp("us")),
    "n": pa.array([decimal.Decimal("1.50"), None, decimal.Decimal(-2)], pa.decimal128(5, 2)),
    "f": pa.array([1e10, None, 2.0]),
}
ROWS = pa.table(
    {
        "id": pa.array([1, 2, 3], pa.int64()),
        "price": pa.array([decimal.Decimal("9.99")] * 3, pa.decimal128(9, 2)),
        "seen": pa.array([MOMENT] * 3, pa.timestamp("us")),
        "items": pa.array([[{"sku": "x", "sizes": [1, 2]}]] * 3),
        "tags": pa.array([[("k", 1.5)]] * 3, pa.map_(pa.string(), pa.float64())),
        **KEYS,
    }
)
NO_ROWS = ROWS.drop_columns(list(KEYS)).slice(0, 0)


def beside_a_file(staging):
    """Returns a free name in one of the partitions."""
    return str(min(Path(staging).rglob("*.parquet")).with_name("none.parquet"))


def with_pyarrow():
    parquet.write_to_dataset(ROWS, "pyarrow", partition_cols=list(KEYS))
    parquet.write_table(NO_ROWS, beside_a_file("pyarrow"))


def with_polars():
    polars.from_arrow(ROWS).write_parquet("polars", partition_by=list(KEYS))
    polars.from_arrow(NO_ROWS).write_parquet(beside_a_file("polars"))


def with_duckdb():
    duckdb.from_arrow(ROWS).write_parquet("duckdb", partition_by=list(KEYS))
    duckdb.from_arrow(NO_ROWS).write_parquet(beside_a_file("duckdb"))


def with_spark():
    spark = SparkSession.builder.getOrCreate()
    spark.createDataFrame(ROWS).write.partitionBy(*KEYS).parquet("spark")
    spark.read.parquet("spark").drop(*KEYS).limit(0).write.parquet("none")
    next(Path("none").glob("*.parquet")).rename(beside_a_file("spark"))


if __name__ == "__main__":
    with_pyarrow()
    with_polars()
    with_duckdb()
    with_spark()
