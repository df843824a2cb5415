"""The real `ray up`, sweeps, an ablation, `platform report` and `ray down`, on three test hosts.

Run it with `make test-cluster`, as root, with sshd, rsync and iproute2 installed and the checkout
outside /tmp. Nothing in it has a route off this machine.
"""

import os
import shlex
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import torch
import yaml

from common import (
    EXAMPLE,
    REPOSITORY,
    assert_as_if_undisturbed,
    stored_runs,
    table,
    tiny_flags,
    write_dataset,
)
from hosts import ADDRESSES, behind_proxy, is_open, processes_on, run, run_isolated, start_hosts
from processes import PATIENCE, Watched, platform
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
    config["worker_setup_commands"] = [
        f"test -e {root}/shared/mended || {{ echo No wheel fits; false; }}"
    ]
    (checkout / "cluster.yaml").write_text(yaml.safe_dump(config))


def give_up_on_workers_whose_set_up_fails(root, checkout):
    (log,) = root.glob("head/tmp/ray/session_2*/logs/monitor.out")
    deadline = time.monotonic() + PATIENCE
    while log.read_bytes().count(b"update-failed") < 2 and time.monotonic() < deadline:
        time.sleep(1)
    limit = "--set", "resources.wait_minutes=0.1"
    output = platform("sweep", "act3", *SMALL, *limit, "--seed", 9, cwd=checkout, status=1)
    print(output)
    cause = output.partition("Failed: no worker")[2]
    assert ("failed in its set-up" in cause, "  No wheel fits" in cause) == (True, True)
    shutil.rmtree(root / "nfs/our lab's results")
    (root / "nfs/mended").touch()
    run(RAY, "up", "--yes", "--disable-usage-stats", "cluster.yaml")


def lose_a_worker_during_an_ablation(root, checkout):
    (checkout / "arms.yaml").write_text(
        "solver: johnny-act3\narms: {a: {}, b: {model.temperature: 0.5}}\nseed: 5"
    )
    workspace = Workspace.existing(f"{root}/nfs/our lab's results")
    earlier = set(workspace.results.run_ids())

    def runs():
        return stored_runs(workspace, sorted(set(workspace.results.run_ids()) - earlier))

    def are_both_at_work():
        return {run.host for run in runs() if 0 < run.steps < 600} == {"worker1", "worker2"}

    flags = tiny_flags({"train.steps": 1000, "train.validations": 10})
    with Watched("ablate", "arms.yaml", "--seeds", 2, *flags, cwd=checkout) as ablation:
        ablation.until(are_both_at_work)
        for process, title in processes_on("worker2"):
            if "raylet" in title or title.startswith("ray::"):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        metrics = table(workspace, "metrics")
        status = ablation.exit_status()
    print(output := ablation.log.read_text())
    assert (status, "lost its worker" in output) == (0, True)
    trials = table(workspace, "trials").query("phase == 'ablate'")
    assert list(trials.state) == ["complete"] * 4
    assert sorted(trials.run_id) == [run.run_id for run in runs()]
    # A step that was trained again would bear a later time.
    assert len(metrics.merge(table(workspace, "metrics"))) == len(metrics)
    torch.set_num_threads(1)
    assert_as_if_undisturbed(workspace, runs(), checkout)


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
    give_up_on_workers_whose_set_up_fails(root, checkout)
    sweep_from_the_laptop(checkout)
    runs = table(Workspace.existing(f"{root}/nfs/our lab's results"), "runs")
    assert list(runs.status) == ["complete"] * 4
    assert set(runs.host) <= {"worker1", "worker2"}
    sweep_on_the_head_with_ddp(root)
    assert "2 complete" in platform("status", "act3", cwd=checkout)
    sweep_a_plugin_and_score_it_without_its_folder(root, checkout)
    lose_a_worker_during_an_ablation(root, checkout)
    tables = report(checkout, "before")
    assert len(tables) == 4

    run(RAY, "down", "--yes", "cluster.yaml")
    assert report(checkout, "after") == tables
    assert "raven-lab is down" in platform("sweep", "act3", "--dry-run", cwd=checkout)


if __name__ == "__main__":
    run_isolated(main)
