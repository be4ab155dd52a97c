"""Writes tables with pyiceberg and deltalake: `write.py <what> <directory>`."""

import datetime
import decimal
import io
import itertools
import json
import sys
import tempfile
import time
import uuid
from pathlib import Path

import fastavro
import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import DayTransform
from pyiceberg.types import StringType

KINDS = ["plain", "a b", "50%/x=y", "é+:"]


def rows(first, count=8):
    ids = range(first, first + count)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "kind": [KINDS[n % len(KINDS)] for n in ids],
            "at": pa.array([datetime.datetime(2024, 1, 1 + n % 2) for n in ids], pa.timestamp("us")),
            "price": pa.array([decimal.Decimal(n) / 4 for n in ids], pa.decimal128(9, 2)),
        }
    )


def catalog_of(directory):
    catalog = SqlCatalog("tests", uri=f"sqlite:///{directory}.db", warehouse=f"file://{directory}")
    catalog.create_namespace_if_not_exists("db")
    return catalog


def history(directory):
    """Changed schemas and partitions, deletes, tags, a branch, checkpoints, and expired versions."""
    catalog = catalog_of(directory)
    for version, codec in [("1", "null"), ("2", "gzip")]:
        properties = {"format-version": version, "write.avro.compression-codec": codec}
        table = catalog.create_table(f"db.v{version}", rows(0).schema, properties=properties)
        table.append(rows(0))
        expired = table.current_snapshot().snapshot_id
        with table.update_spec() as spec:
            spec.add_identity("kind")
            spec.add_field("at", DayTransform())
        table.append(rows(10))
        table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "tagged").commit()
        table.delete("id = 3")
        if version == "2":
            table.manage_snapshots().create_branch(table.current_snapshot().snapshot_id, "side").commit()
            table.append(rows(90), branch="side")
        with table.update_schema() as schema:
            schema.add_column("note", StringType())
        table.append(rows(20).append_column("note", pa.array(["n"] * 8)))
        table.maintenance.expire_snapshots().by_id(expired).commit()

    path = f"{directory}/db/delta"
    write_deltalake(path, rows(0), partition_by=["kind"], configuration={"delta.enableChangeDataFeed": "true"})
    write_deltalake(path, rows(10), mode="append")
    DeltaTable(path).delete("id = 3")
    DeltaTable(path).create_checkpoint()
    write_deltalake(path, rows(20).append_column("note", pa.array(["n"] * 8)), mode="append", schema_mode="merge")
    DeltaTable(path).optimize.compact()
    Path(directory, "notes.txt").write_text("no table")
    Path(directory, "db/v2/data/orphan.parquet").write_text("no snapshot names it")
    Path(directory, "db/v2/README").write_text("beside the table's files")


def commit(directory, first):
    """One more commit of eight rows to each table."""
    table = catalog_of(directory).create_table_if_not_exists("db.iceberg", rows(0).schema)
    table.append(rows(first))
    path = f"{directory}/db/delta"
    write_deltalake(path, rows(first), mode="append", configuration={"delta.logRetentionDuration": "interval 0 days"})
    return table, DeltaTable(path)


def maintain(directory, first):
    """A commit, compaction, and the removal of all that the last version does not need."""
    table, delta = commit(directory, first)
    table.overwrite(table.scan().to_arrow())
    current = table.current_snapshot()
    table.maintenance.expire_snapshots().by_ids([it.snapshot_id for it in table.snapshots() if it != current]).commit()
    needed = [current.manifest_list, *(it.manifest_path for it in current.manifests(table.io))]
    needed += [task.file.file_path for task in table.scan().plan_files()]
    for file in Path(directory, "db/iceberg").rglob("*"):
        if file.suffix in (".avro", ".parquet") and f"file://{file}" not in needed:
            file.unlink()
    delta.optimize.compact()
    delta.create_checkpoint()
    delta.vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)
    delta.cleanup_metadata()


def busy(directory):
    """Commits until the file `<directory>.stop` appears."""
    for number in itertools.count(1):
        if Path(f"{directory}.stop").exists():
            return
        (maintain if number % 5 == 0 else commit)(directory, number * 8)
        print("committed", number, flush=True)
        time.sleep(0.1)


def on_copy(directory):
    """A commit to each table that `commit` has made and a job has copied, as after a cut-over."""
    latest = max(Path(directory, "db/iceberg/metadata").glob("*.metadata.json"))
    with tempfile.TemporaryDirectory() as scratch:
        catalog_of(f"{scratch}/catalog").register_table("db.copy", f"file://{latest}").append(rows(1000))
    write_deltalake(f"{directory}/db/delta", rows(1000), mode="append")


def wide(directory, manifests, files):
    """For the benchmark: a file-system table whose one snapshot has many manifests, each with many small files."""
    table = catalog_of(directory).create_table("db.wide", rows(0).schema)
    table.append(rows(0))
    root, listed = Path(directory, "db/wide"), Path(table.current_snapshot().manifest_list.removeprefix("file://"))
    (manifest,), (data,) = root.glob("metadata/*-m0.avro"), root.glob("data/*.parquet")
    content, entries, source = data.read_bytes(), [], fastavro.reader(io.BytesIO(manifest.read_bytes()))
    lists = fastavro.reader(io.BytesIO(listed.read_bytes()))
    entry, listed_entry = next(source), next(lists)

    def save(path, like, records):
        header = {key: value for key, value in like.metadata.items() if not key.startswith("avro.")}
        with path.open("wb") as file:
            fastavro.writer(file, json.loads(like.metadata["avro.schema"]), records, "deflate", metadata=header)

    for number in range(manifests):
        paths = [root / f"data/{number}/{uuid.uuid4()}.parquet" for _ in range(files)]
        paths[0].parent.mkdir()
        for path in paths:
            path.write_bytes(content)
        path = root / f"metadata/{uuid.uuid4()}-m0.avro"
        save(path, source, ({**entry, "data_file": {**entry["data_file"], "file_path": f"file:{it}"}} for it in paths))
        counts = {"manifest_length": path.stat().st_size, "added_files_count": files, "added_rows_count": files * 8}
        entries.append({**listed_entry, "manifest_path": f"file:{path}", **counts})
    save(listed, lists, entries)
    # Iceberg's rewrite wants every path as Hadoop spells it.
    metadata = json.loads(Path(table.metadata_location.removeprefix("file://")).read_text().replace("file://", "file:"))
    for old in [manifest, data, *root.glob("metadata/*.metadata.json")]:
        old.unlink()
    (root / "metadata/v1.metadata.json").write_text(json.dumps({**metadata, "metadata-log": []}))
    (root / "metadata/version-hint.text").write_text("1")


if __name__ == "__main__":
    what, directory, *numbers = sys.argv[1:]
    Path(directory).mkdir(exist_ok=True)
    globals()[what](directory, *map(int, numbers))
