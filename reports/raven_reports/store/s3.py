"""Reach S3 through boto3, so that every credential, profile and proxy that works there works here.

Arrow's own S3 client knows neither `aws login` nor assumed roles. It also buffers an upload without
limit, and publishes what it has of one that is interrupted.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, BinaryIO, ClassVar
from urllib.parse import parse_qsl, unquote, urlsplit

import boto3
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from pyarrow import fs

# The options of Arrow's URIs. The last two concern only calls that we never make.
_OPTIONS = (
    *("endpoint_override", "scheme", "region", "tls_ca_file_path"),
    *("allow_bucket_creation", "allow_bucket_deletion"),
)
_ABSENT = ("404", "NoSuchKey", "NoSuchBucket")
_N_CONNECTIONS = 32
_N_ATTEMPTS = 5  # to read on from one place in an object

# boto3 doubles the parts' size until 10,000 of them hold the file.
_TRANSFER = TransferConfig(
    multipart_chunksize=16 * 2**20, max_concurrency=4, preferred_transfer_client="classic"
)
_TRANSFER.max_in_memory_upload_chunks = 4


@dataclass(frozen=True)
class S3:
    """Offers the calls of Arrow's file systems that a `Folder` makes. Faults become OSError.

    It holds only what its URI says, so each process that receives it finds its own credentials.
    """

    type_name: ClassVar[str] = "s3"

    endpoint: str | None = None
    region: str | None = None
    certificates: str | None = None
    keys: tuple[str | None, str | None] = field(default=(None, None), repr=False)

    @classmethod
    def from_uri(cls, uri: str) -> tuple["S3", str]:
        """Return the store, and the path in it, which starts with the bucket."""
        parts = urlsplit(uri)
        options, bucket = dict(parse_qsl(parts.query)), parts.netloc.rpartition("@")[2]
        if unknown := sorted(options.keys() - _OPTIONS):
            raise ValueError(f"unknown option {unknown[0]}; choose from {', '.join(_OPTIONS[:4])}")
        if not bucket:
            raise ValueError("it names no bucket")
        endpoint = options.get("endpoint_override")
        if endpoint and "://" not in endpoint:
            endpoint = f"{options.get('scheme', 'https')}://{endpoint}"
        key, secret = (each and unquote(each) for each in (parts.username, parts.password))
        store = cls(endpoint, options.get("region"), options.get("tls_ca_file_path"), (key, secret))
        return store, bucket + unquote(parts.path)

    def get_file_info(self, wanted: str | fs.FileSelector) -> Any:
        """Describe one object, or list those under a selector's folder."""
        if isinstance(wanted, fs.FileSelector):
            return self._listing(wanted)
        try:
            with self.client(wanted) as client:
                found = client.head_object(**_named(wanted))
        except FileNotFoundError:
            return fs.FileInfo(wanted, fs.FileType.NotFound)
        return _file(wanted, found["ContentLength"], found)

    def open_input_stream(self, path: str, compression: None = None) -> BinaryIO:
        return io.BufferedReader(_Download(self, path))

    def open_input_file(self, path: str) -> BinaryIO:
        """Open an object for reading any parts of it, with a request for each read."""
        return io.BufferedReader(_Parts(self, path))

    def upload(self, path: str, source: BinaryIO) -> None:
        """Store a stream with a few parts in memory. The object appears whole or not at all."""
        with self.client(path) as client:
            client.upload_fileobj(source, **_named(path), Config=_TRANSFER)

    def move(self, old: str, new: str) -> None:
        with self.client(old) as client:
            client.copy(_named(old), **_named(new), Config=_TRANSFER)
        self.delete_file(old)

    def delete_file(self, path: str) -> None:
        with self.client(path) as client:
            client.delete_object(**_named(path))

    @contextmanager
    def client(self, path: str) -> Iterator[Any]:
        """Yield boto3's client, and raise its errors as OSError that name `path`."""
        settings = frozenset(each for each in os.environ.items() if each[0].startswith("AWS_"))
        client = None
        try:
            yield (client := _client(self, settings))
        except ClientError as error:
            if error.response["Error"].get("Code") in _ABSENT:
                raise FileNotFoundError(f"s3://{path}: {error}") from error
            if client and client.meta.config.signature_version is UNSIGNED:
                _client.cache_clear()  # the user may log in, and call again
                raise OSError(f"s3://{path}: boto3 finds no credentials, and {error}") from error
            raise OSError(f"s3://{path}: {error}") from error
        except BotoCoreError as error:
            raise OSError(f"s3://{path}: {error}") from error

    def _listing(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        bucket, _, prefix = f"{selector.base_dir}/".partition("/")
        depth = {} if selector.recursive else {"Delimiter": "/"}
        found = []
        try:
            with self.client(selector.base_dir) as client:
                pages = client.get_paginator("list_objects_v2")
                for page in pages.paginate(Bucket=bucket, Prefix=prefix, **depth):
                    for each in page.get("CommonPrefixes", ()):
                        path = f"{bucket}/{each['Prefix'][:-1]}"
                        found.append(fs.FileInfo(path, fs.FileType.Directory))
                    for each in page.get("Contents", ()):
                        if not each["Key"].endswith("/"):  # such a key only marks a folder
                            found.append(_file(f"{bucket}/{each['Key']}", each["Size"], each))
        except FileNotFoundError:
            if not selector.allow_not_found:
                raise
        return found


class _Download(io.RawIOBase):
    """Reads an object, and goes on from the same byte of the same version if the link breaks."""

    def __init__(self, store: S3, path: str) -> None:
        self._store, self._path, self._position = store, path, 0
        self._body: Any = None
        with store.client(path) as client:
            answer = client.get_object(**_named(path))
        self._body, self._version = answer["Body"], answer["ETag"]

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._read(2**20), b""))

    def readinto(self, buffer: Any) -> int:
        content = self._read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def close(self) -> None:
        if self._body:
            self._body.close()
        super().close()

    def _read(self, count: int, n_attempts: int = _N_ATTEMPTS) -> bytes:
        with self._store.client(self._path) as client:
            try:
                content: bytes = self._body.read(count)
            except BotoCoreError:
                if n_attempts == 1:
                    raise
                rest = {"Range": f"bytes={self._position}-", "IfMatch": self._version}
                self._body = client.get_object(**_named(self._path), **rest)["Body"]
                return self._read(count, n_attempts - 1)
        self._position += len(content)
        return content


class _Parts(io.RawIOBase):
    """Reads ranges of one version of an object."""

    def __init__(self, store: S3, path: str) -> None:
        self._store, self._path, self._position = store, path, 0
        with store.client(path) as client:
            answer = client.head_object(**_named(path))
        self._size, self._version = int(answer["ContentLength"]), answer["ETag"]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (end := min(self._position + len(buffer), self._size)) <= self._position:
            return 0
        part = {"Range": f"bytes={self._position}-{end - 1}", "IfMatch": self._version}
        with self._store.client(self._path) as client:
            content = client.get_object(**_named(self._path), **part)["Body"].read()
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


@cache
def _client(store: S3, settings: object) -> Any:
    """Return a client that renews its own credentials. Without any, it can read public buckets.

    A change to `settings`, such as a notebook's choice of another profile, gives a new one.
    """
    session = boto3.Session(*store.keys, region_name=store.region)
    config = Config(
        connect_timeout=10,
        retries={"mode": "standard"},
        max_pool_connections=_N_CONNECTIONS,
        signature_version=None if session.get_credentials() else UNSIGNED,
    )
    try:
        return session.client(
            "s3", endpoint_url=store.endpoint, verify=store.certificates, config=config
        )
    except ValueError as error:  # the endpoint is no URL
        raise OSError(str(error)) from error


def _named(path: str) -> dict[str, str]:
    bucket, _, key = path.partition("/")
    return {"Bucket": bucket, "Key": key}


def _file(path: str, size: int, answer: dict[str, Any]) -> fs.FileInfo:
    milliseconds = round(answer["LastModified"].timestamp() * 1000)
    return fs.FileInfo(path, fs.FileType.File, size=size, mtime_ns=milliseconds * 10**6)
