"""A Spark job that writes to a scratch directory, and publishes it with s3mover.

spark-submit examples/spark_job.py thrift://metastore:9083 shop.sales 2027-01-01

The table must exist, as Parquet with the columns (id bigint, amount bigint), partitioned by day.
"""

import subprocess
import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f


def s3mover(*args: str) -> str:
    return subprocess.run(["s3mover", *args], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def main(catalog: str, table: str, day: str) -> None:
    target = ["--catalog", catalog, "--table", table]
    # Executors on other machines cannot see the driver's disk, so the scratch directory is on S3.
    staging = s3mover("scratch", "--set", "hive.blobstore.use.blobstore.as.scratchdir=true", *target)

    spark = SparkSession.builder.getOrCreate()
    sales = spark.range(1000).select("id", (f.col("id") % 100).alias("amount"), f.lit(day).alias("day"))
    sales.write.partitionBy("day").parquet(staging.replace("s3://", "s3a://", 1))

    print(s3mover("load", "--overwrite", "--require-success", *target, staging))


if __name__ == "__main__":
    main(*sys.argv[1:])
