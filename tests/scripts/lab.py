"""The real `ray up`, `platform sweep act3`, `platform report` and `ray down`, on three test hosts.

Run it with `make test-cluster`, as root, with sshd, rsync and iproute2 installed and the checkout
outside /tmp. Nothing in it has a route off this machine.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from common import EXAMPLE, REPOSITORY, table, tiny_flags, write_dataset
from hosts import ADDRESSES, behind_proxy, is_open, run, start_hosts
from processes import Watched, platform
from raven_platform.workspace.workspace import Workspace

RAY = Path(sys.executable).with_name("ray")
SMALL = tiny_flags({"confirm.candidates": 1, "search.min_survivors": 1})


def fill_in(root, checkout):
    config = yaml.safe_load((REPOSITORY / "cluster-lab.yaml").read_bytes())
    for name in config["file_mounts"].values():
        copy = shutil.copytree if (REPOSITORY / name).is_dir() else shutil.copy
        copy(REPOSITORY / name, checkout / name)
    head, *workers = ADDRESSES.values()
    config["provider"] |= {
        "head_ip": head,
        "worker_ips": workers,
        "worker_resources": {"CPU": 1},
        "workspace": f"{root}/shared/our lab's results",
    }
    config["auth"] = {"ssh_user": "root", "ssh_private_key": f"{root}/key"}
    (checkout / "cluster.yaml").write_text(yaml.safe_dump(config))


def sweep_from_the_laptop(checkout):
    write_dataset(checkout / "data", count=20)
    words = ["sweep", "act3", "--data", "data", "--trials", 2, "--seeds", 2, *SMALL]
    with Watched(*words, cwd=checkout) as closed_laptop:
        closed_laptop.until(lambda: "Started job" in closed_laptop.log.read_text())
        closed_laptop.process.kill()
        assert closed_laptop.survivors() == []
    output = platform(*words, cwd=checkout)
    print(output)
    assert output.startswith("Runs on  cluster raven-lab, 2 at a time")
    assert "Attached to job" in output


def sweep_a_plugin_and_score_it_without_its_folder(root, checkout):
    """The laptop's home is no other host's, so only the job can bring them the files."""
    folder = shutil.copytree(EXAMPLE, root / "home/my model")
    # Far more than an environment variable could carry.
    (folder / "parts/table.json").write_text(f'"{os.urandom(2**19).hex()}"')
    with (folder / "parts/__init__.py").open("a") as file:
        file.write(
            "import os\nopen(os.path.join(os.path.dirname(__file__), 'table.json')).close()\n"
        )
    flags = tiny_flags(solver="feature_net.py")
    print(
        platform("sweep", folder / "tune.yaml", "--trials", 2, "--seeds", 1, *flags, cwd=checkout)
    )
    shutil.rmtree(folder)
    location = f"{root}/nfs/our lab's results"
    runs = table(Workspace.existing(location), "runs").query("solver == 'feature_net.py'")
    assert set(runs.host) <= {"worker1", "worker2"}
    run_id = runs.run_id[runs.status == "complete"].iloc[0]
    print(platform("evaluate", run_id, "--workspace", location, cwd=checkout))


def sweep_on_the_head_with_ddp(root):
    words = ["platform", "sweep", "act3", "--trials", "1", "--seeds", "1", *SMALL]
    command = shlex.join([*words, "--set", "resources.workers=2"])
    run("ssh", "-i", root / "key", ADDRESSES["head"], command)


def report(checkout, name):
    print(platform("report", "--out", name, cwd=checkout))
    return {path.parent.name: path.read_text() for path in checkout.glob(f"{name}/*/accuracy.tex")}


def main(root):
    start_hosts(root)
    with behind_proxy(root) as proxied:
        use_the_lab(root)
    assert not proxied, proxied
    print("Passed")


def use_the_lab(root):
    checkout = root / "checkout"
    checkout.mkdir()
    os.chdir(checkout)
    (root / "tmp").mkdir()
    os.environ.update(HOME=f"{root}/home", TMPDIR=f"{root}/tmp", XDG_CACHE_HOME=f"{root}/cache")
    fill_in(root, checkout)

    run(RAY, "up", "--yes", "--disable-usage-stats", "cluster.yaml")
    assert is_open(ADDRESSES["head"], 6379)
    assert not is_open(ADDRESSES["head"], 8265)
    sweep_from_the_laptop(checkout)
    runs = table(Workspace.existing(f"{root}/nfs/our lab's results"), "runs")
    assert list(runs.status) == ["complete"] * 4
    assert set(runs.host) == {"worker1", "worker2"}
    sweep_on_the_head_with_ddp(root)
    assert "2 complete" in platform("status", "act3", cwd=checkout)
    sweep_a_plugin_and_score_it_without_its_folder(root, checkout)
    tables = report(checkout, "before")
    assert len(tables) == 3

    run(RAY, "down", "--yes", "cluster.yaml")
    assert report(checkout, "after") == tables
    assert "raven-lab is down" in platform("sweep", "act3", "--dry-run", cwd=checkout)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            spaces = ["--net", "--pid", "--mount", "--fork", "--kill-child", "--mount-proc"]
            # The shell is the namespace's first process, and reaps the orphans.
            reaper = ["bash", "-c", '"$@"; exit $?', "lab"]
            inside = [sys.executable, "-u", __file__, folder]
            sys.exit(subprocess.run(["unshare", *spaces, *reaper, *inside]).returncode)
