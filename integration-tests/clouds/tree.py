"""Moves a tree with a vendor's own client: `gs|az download|upload BUCKET PREFIX DIRECTORY`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from azure.storage.blob import ContainerClient
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

# The content of a directory is None.
Entry = tuple[str, bytes | None]


class Gcs:
    def __init__(self, bucket: str) -> None:
        options = {"api_endpoint": os.environ["GCS_ENDPOINT"]}
        self.bucket = storage.Client("test", AnonymousCredentials(), client_options=options).bucket(bucket)

    def read(self, prefix: str) -> Iterator[Entry]:
        for blob in self.bucket.list_blobs(prefix=prefix):
            yield blob.name, None if blob.name.endswith("/") else blob.download_as_bytes(checksum="crc32c")

    def write(self, key: str, content: bytes | None) -> None:
        self.bucket.blob(key + "/" if content is None else key).upload_from_string(content or b"")


class Azure:
    def __init__(self, container: str) -> None:
        key = {"account_name": os.environ["AZURE_ACCOUNT"], "account_key": os.environ["AZURE_KEY"]}
        # So that a large file goes up in blocks.
        self.container = ContainerClient(os.environ["AZURE_ENDPOINT"], container, key, max_single_put_size=1 << 22)

    def read(self, prefix: str) -> Iterator[Entry]:
        for blob in self.container.list_blobs(prefix, include=["metadata"]):
            is_directory = "hdi_isfolder" in (blob.metadata or {})
            yield blob.name, None if is_directory else self.container.download_blob(blob.name).readall()

    def write(self, key: str, content: bytes | None) -> None:
        self.container.upload_blob(key, content or b"", metadata={"hdi_isfolder": "true"} if content is None else None)


def main(cloud: str, action: str, bucket: str, prefix: str, directory: str) -> None:
    store, root = Gcs(bucket) if cloud == "gs" else Azure(bucket), Path(directory)
    if action == "upload":
        for path in sorted(root.rglob("*")):
            store.write(f"{prefix}/{path.relative_to(root)}", None if path.is_dir() else path.read_bytes())
        return
    for key, content in store.read(prefix + "/"):
        path = root / key[len(prefix) + 1 :]
        (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
        # As Hive and Spark do, it skips hidden files.
        if content is not None and not path.name.startswith("."):
            path.write_bytes(content)


if __name__ == "__main__":
    main(*sys.argv[1:])
