"""Credentials and transfers, on servers on loopback."""

import hashlib
import io
import json
import os
import pickle

import pytest

from raven_reports.store import Folder, StorageError
from slow_s3 import CREDENTIALS, slow_s3


@pytest.fixture(autouse=True)
def account(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(name, value)


def signer_of(folder):
    """Write and read through the folder, and return the key that signed the requests."""
    signatures = []
    with folder.filesystem.client("") as client:
        client.meta.events.register(
            "before-send.s3",
            lambda request, **_: signatures.append(request.headers["Authorization"]),
        )
    folder.write("file", b"content")
    assert folder.read("file") == b"content"
    (key,) = {each.decode().partition("Credential=")[2].partition("/")[0] for each in signatures}
    return key


def without_keys(monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)


def test_a_profile_that_assumes_a_role_signs_as_that_role(s3, monkeypatch, tmp_path):
    without_keys(monkeypatch)
    (tmp_path / "config").write_text(
        "[profile me]\naws_access_key_id = mine\naws_secret_access_key = secret\n"
        "[profile lab]\nsource_profile = me\nrole_arn = arn:aws:iam::123456789012:role/lab\n"
    )
    monkeypatch.setenv("AWS_PROFILE", "lab")
    folder = Folder.at(s3)
    key = signer_of(folder)
    assert key.startswith("ASIA")
    assert key.encode() not in pickle.dumps(folder)


def test_the_credentials_of_aws_login_are_used(s3, monkeypatch, tmp_path):
    without_keys(monkeypatch)
    session = "arn:aws:iam::123456789012:user/me"
    (tmp_path / "config").write_text(f"[default]\nlogin_session = {session}\n")
    access = {"accessKeyId": "logged-in", "secretAccessKey": "s", "sessionToken": "t"}
    access |= {"accountId": "123456789012", "expiresAt": "2999-01-01T00:00:00Z"}
    token = {"accessToken": access, "refreshToken": "r", "dpopKey": "k", "clientId": "c"}
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(tmp_path))
    name = hashlib.sha256(session.encode()).hexdigest()
    (tmp_path / f"{name}.json").write_text(json.dumps(token))
    assert signer_of(Folder.at(s3)) == "logged-in"


def test_keys_in_the_uri_come_first_and_are_never_shown(s3):
    folder = Folder.at(s3.replace("s3://", "s3://written:se%2Fcret@"))
    assert signer_of(folder) == "written"
    assert "cret" not in f"{folder} {folder!r}"


def test_without_credentials_a_public_object_is_read_and_a_private_one_says_why_not(
    s3, aws, monkeypatch
):
    for key, acl in (("public", "public-read"), ("private", "private")):
        aws("s3").put_object(Bucket="bucket", Key=key, Body=b"content", ACL=acl)
    without_keys(monkeypatch)
    bucket = Folder.at(f"s3://bucket?{s3.partition('?')[2]}")
    assert bucket.read("public") == b"content"
    with pytest.raises(OSError, match="s3://bucket/private: boto3 finds no credentials"):
        bucket.read("private")


def test_a_misspelt_option_is_refused():
    with pytest.raises(StorageError, match="unknown option endpoint; choose from endpoint_over"):
        Folder.at("s3://bucket/x?endpoint=127.0.0.1")


@pytest.mark.parametrize("n_good", [1000, 40 * 2**20])
def test_an_upload_that_is_interrupted_leaves_no_object_and_no_parts(n_good):
    class Interrupted(io.RawIOBase):
        left = n_good

        def readable(self):
            return True

        def readinto(self, buffer):
            if not self.left:
                raise OSError("the disk has gone")
            count = min(len(buffer), self.left)
            self.left -= count
            return count

    with slow_s3() as server:
        with pytest.raises(OSError, match="the disk has gone"):
            Folder.at(server.uri).write_from("short", io.BufferedReader(Interrupted()))
        Folder.at(server.uri).write("whole", bytes(n_good))
    assert server.objects == {"/bucket/data/whole": n_good}
    assert "/bucket/data/short" not in server.parts


def test_a_download_goes_on_where_its_connection_broke():
    with slow_s3() as server:
        server.content, server.most_sent = os.urandom(10_000), 3000
        assert Folder.at(server.uri).read("file") == server.content
        server.most_sent = 0
        with pytest.raises(OSError, match="s3://bucket/data/file"):
            Folder.at(server.uri).read("file")
