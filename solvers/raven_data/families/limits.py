"""Limit what an archive or a Parquet file may unpack to, so that a bomb is refused at once."""

MAX_FILE_BYTES = 32 * 2**20  # of one problem or its XML; a genuine one takes at most 3.3 MB
MAX_FILES = 5_000_000  # a regime of PGM has 1.42 million
MAX_PATH_LENGTH = 1024
MAX_RATIO = 500  # RAVEN's files shrink about 50 times with xz
ALLOWANCE = 256 * 2**20  # is unpacked whatever the ratio


def check_unpacked(n_unpacked: int, n_packed: int) -> None:
    if n_unpacked > ALLOWANCE + MAX_RATIO * n_packed:
        raise ValueError(
            f"it unpacks to more than {MAX_RATIO} times its size, and {ALLOWANCE // 2**20} MiB"
        )


def check_count(count: int, things: str) -> None:
    if count > MAX_FILES:
        raise ValueError(f"it holds more than {MAX_FILES:,} {things}")


def check_file(n_bytes: int, name: str) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise ValueError(f"{name} unpacks to more than {MAX_FILE_BYTES // 2**20} MiB")
