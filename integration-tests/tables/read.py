"""Reads every retained version of the tables below a local directory: `read.py <what> <directory>`."""

import gzip
import hashlib
import importlib
import json
import re
import sys
from pathlib import Path

import duckdb
import fastavro
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from pyiceberg.table import StaticTable


def metadata_file(table):
    return max(table.glob("metadata/[v0-9]*.metadata.json"), key=lambda file: int(re.search(r"\d+", file.name)[0]))


def metadata_of(table):
    file = metadata_file(table)
    return json.loads(gzip.decompress(file.read_bytes()) if ".gz" in file.name else file.read_bytes())


def iceberg_tables(directory):
    return sorted({file.parent.parent for file in directory.rglob("*.metadata.json")})


def delta_versions(table):
    log = table / "_delta_log"
    commits = sorted(int(file.stem) for file in log.glob("[0-9]" * 20 + ".json"))
    first = 0 if commits[0] == 0 else min(int(file.name[:20]) for file in log.glob("*.checkpoint.*"))
    return [version for version in commits if version >= first]


def summary(rows):
    texts = sorted(json.dumps(row, sort_keys=True, default=str) for row in rows.to_pylist())
    return f"{len(texts)} rows {hashlib.md5(str(texts).encode()).hexdigest()}"


def connect():
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in ["avro", "iceberg", "delta"]:
        package = Path(importlib.import_module(f"duckdb_extension_{name}").__file__).parent
        connection.execute(f"load '{next(package.rglob('*.duckdb_extension'))}'")
    return connection


def read_delta(table, version=None):
    return pa.table(
        QueryBuilder().register("t", DeltaTable(table, version=version)).execute("select * from t").read_all()
    )


def rows(directory):
    """One line for each table, version and reader."""
    connection = connect()
    for table in iceberg_tables(directory):
        name, file, metadata = table.relative_to(directory), metadata_file(table), metadata_of(table)
        print(name, "refs", sorted((ref, it["snapshot-id"]) for ref, it in metadata.get("refs", {}).items()))
        codec = "gzip" if ".gz" in file.name else "none"
        for snapshot in (it["snapshot-id"] for it in metadata["snapshots"]):
            if "avro_deletes" not in table.name:
                scan = StaticTable.from_metadata(str(file)).scan(snapshot_id=snapshot)
                print(name, snapshot, "pyiceberg", summary(scan.to_arrow()))
                options = f"snapshot_from_id = {snapshot}, metadata_compression_codec = '{codec}'"
                query = f"from iceberg_scan('{file}', {options})"
                print(name, snapshot, "duckdb", summary(connection.execute(query).to_arrow_table()))
    for table in sorted(log.parent for log in directory.rglob("_delta_log")):
        for version in delta_versions(table):
            print(table.relative_to(directory), version, "deltalake", summary(read_delta(table, version)))
            query = f"from delta_scan('{table}', version = {version})"
            print(table.relative_to(directory), version, "duckdb", summary(connection.execute(query).to_arrow_table()))


def lengths(directory):
    """Readers pass over most wrong lengths, and over paths that they do not follow."""

    def local(path):
        assert path.startswith(f"file://{directory}/"), path
        return Path(path.removeprefix("file://"))

    def records(path):
        with local(path).open("rb") as file:
            return list(fastavro.reader(file))

    checked = 0
    for table in iceberg_tables(directory):
        metadata = metadata_of(table)
        assert local(metadata["location"]) == table
        files = [(it["statistics-path"], it["file-size-in-bytes"]) for it in metadata.get("statistics", [])]
        for manifest in (it for snapshot in metadata["snapshots"] for it in records(snapshot["manifest-list"])):
            files.append((manifest["manifest_path"], manifest["manifest_length"]))
            for entry in records(manifest["manifest_path"]):
                file = entry["data_file"]
                bounds = [it for side in ["lower_bounds", "upper_bounds"] for it in file.get(side) or []]
                paths = [it["value"].decode() for it in bounds if it["key"] == 2147483546]
                assert all(local(path) for path in [*paths, file.get("referenced_data_file") or file["file_path"]])
                if entry["status"] != 2 or local(file["file_path"]).exists():
                    files.append((file["file_path"], file["file_size_in_bytes"]))
        assert all(local(path).stat().st_size == length for path, length in files), table
        checked += len(files)
    print(checked, "lengths are true")


def watch(directory):
    """Reads the tables of `write.py busy` until the file `<directory>.stop` appears. Their rows only ever grow."""
    readers = {
        "iceberg": lambda: StaticTable.from_metadata(str(metadata_file(directory / "db/iceberg"))).scan().to_arrow(),
        "delta": lambda: read_delta(directory / "db/delta"),
    }
    counts = dict.fromkeys(readers, 0)
    while not Path(f"{directory}.stop").exists():
        for name, read in readers.items():
            ids = sorted(read()["id"].to_pylist())
            # An overwrite commits its delete and its append together.
            assert ids == list(range(len(ids))) and len(ids) % 8 == 0 and len(ids) >= counts[name], (name, ids)
            if len(ids) > counts[name]:
                print(name, "has", len(ids), "rows", flush=True)
            counts[name] = len(ids)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
