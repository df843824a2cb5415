"""Rehearse the GPU's half hour in the shortest slices, as on a new machine each time."""

import io
import shutil
import sys
import tarfile
from contextlib import redirect_stdout
from pathlib import Path

if __name__ == "__main__":
    sys.modules |= dict.fromkeys(("ray", "optuna", "mlflow", "boto3", "sqlalchemy"))
    sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
    import half_hour
    from one_gpu import archives

    archives.PIECE_BYTES, archives.MOST_PIECES = 2**18, 100
    sys.argv[1:] = ["--rehearse", "--out", "out", "--slice", "0", "--arm", "0"]
    for _ in range(100):
        with redirect_stdout(io.StringIO()) as said:
            assert not half_hour.main()
        print(said.getvalue())
        shutil.rmtree("half-hour")
        pieces = sorted(Path("out").glob("*.tar.gz.*"), key=lambda path: int(path.suffix[1:]))
        with tarfile.open(fileobj=io.BytesIO(b"".join(map(Path.read_bytes, pieces)))) as archive:
            archive.extractall(filter="data")
        if "All is done" in said.getvalue():
            break
