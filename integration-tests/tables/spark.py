"""Writes and reads tables with Spark: `spark.py <jars> <what> <warehouse URI> [arguments]`."""

import hashlib
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

MERGE_ON_READ = ", ".join(f"'write.{kind}.mode' = 'merge-on-read'" for kind in ["delete", "update"])
ICEBERG = {
    "v1": "'format-version' = '1', 'write.avro.compression-codec' = 'snappy'",
    "position_deletes": f"'format-version' = '2', {MERGE_ON_READ}",
    "partition_deletes": "'write.delete.granularity' = 'partition', "
    f"'write.metadata.compression-codec' = 'gzip', {MERGE_ON_READ}",
    "avro_deletes": f"'write.delete.format.default' = 'avro', 'write.avro.compression-codec' = 'zstd', {MERGE_ON_READ}",
    "vectors": f"'format-version' = '3', {MERGE_ON_READ}",
}
DELTA = {
    "delta_vectors": "'delta.enableDeletionVectors' = 'true', 'delta.checkpointInterval' = '3'",
    "delta_sidecars": "'delta.checkpointPolicy' = 'v2', 'delta.checkpointInterval' = '2'",
}


def start(jars, warehouse):
    settings = {
        "spark.driver.extraClassPath": ":".join(map(str, Path(jars).glob("*.jar"))),
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.hadoop.dfs.replication": "1",
        "spark.sql.shuffle.partitions": "2",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": warehouse,
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def insert(table, first, more=""):
    return f"insert into {table} select id, concat('k ', id % 2) {more} from range({first}, {first + 12}, 1, 2)"


def write(spark, warehouse):
    for name, properties in ICEBERG.items():
        table = f"ice.db.{name}"
        spark.sql(f"create table {table} (id bigint, kind string) using iceberg tblproperties ({properties})")
        for statement in [
            insert(table, 0),
            f"delete from {table} where id in (1, 8)",
            f"alter table {table} add partition field kind",
            insert(table, 20),
            f"alter table {table} create tag tagged",
            f"update {table} set id = id + 100 where id in (2, 9, 21)",
            f"alter table {table} add column note string",
            insert(table, 40, ", 'n'"),
            f"delete from {table} where id in (3, 23, 41)",
            f"call ice.system.expire_snapshots('db.{name}', timestamp '2999-01-01', 5)",
        ]:
            spark.sql(statement)
    spark.sql("call ice.system.compute_table_stats('db.position_deletes')")
    spark.sql("call ice.system.rewrite_data_files(table => 'db.vectors', options => map('rewrite-all', 'true'))")
    spark.sql("delete from ice.db.vectors where id = 4")
    for name, properties in DELTA.items():
        table = f"delta.`{warehouse}/db/{name}`"
        columns = "(id bigint, kind string) using delta partitioned by (kind)"
        for statement in [
            f"create table {table} {columns} tblproperties ({properties})",
            insert(table, 0),
            f"delete from {table} where id in (1, 8)",
            f"alter table {table} add column note string",
            insert(table, 20, ", 'n'"),
            f"delete from {table} where id in (2, 21)",
        ]:
            spark.sql(statement)


def rows(spark, warehouse):
    """One line for each table and version, with the time of its commit."""

    def show(name, version, when, frame):
        texts = sorted(map(str, frame.collect()))
        print(name, version, when, len(texts), "rows", hashlib.md5(str(texts).encode()).hexdigest())

    for name in ICEBERG:
        table = f"ice.db.{name}"
        for when, snapshot in spark.sql(
            f"select committed_at, snapshot_id from {table}.snapshots order by 1"
        ).collect():
            show(name, snapshot, when, spark.sql(f"select * from {table} version as of {snapshot}"))
        show(name, "tagged", "", spark.sql(f"select * from {table} version as of 'tagged'"))
    for name in DELTA:
        table = f"delta.`{warehouse}/db/{name}`"
        for version, when, *_ in spark.sql(f"describe history {table}").collect():
            show(name, version, when, spark.sql(f"select * from {table} version as of {version}"))


def rewrite(spark, warehouse, table, target):
    """For the benchmark: the seconds of Iceberg's own rewrite, without Spark's start."""
    arguments = f"table => '{table}', source_prefix => '{warehouse}', target_prefix => '{target}'"
    started = time.monotonic()
    spark.sql(f"call ice.system.rewrite_table_path({arguments}, staging_location => '{target}/staging')").collect()
    print("seconds", time.monotonic() - started)


if __name__ == "__main__":
    jars, what, warehouse, *arguments = sys.argv[1:]
    globals()[what](start(jars, warehouse), warehouse, *arguments)
