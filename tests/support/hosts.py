"""Test hosts with sshd, each in namespaces of its own, on a bridge that leads nowhere.

The caller must already be root in its own network, mount and PID namespaces. It plays the laptop.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import ray

from proxy import VARIABLES, recording_proxy, without_proxies

ADDRESSES = {"head": "10.77.0.2", "worker1": "10.77.0.3", "worker2": "10.77.0.4"}
_LAPTOP = "10.77.0.1"

# Each host has its own /tmp, shared memory and home. Only they see the shared folder.
_BOOT = """
hostname "$1"
mount --bind "$1/tmp" /tmp
mount -t tmpfs shm /dev/shm
mount --bind "$1/home" home
mount --bind nfs shared
echo; read wired
ip link set lo up
ip address add "$2/24" dev eth0
ip link set eth0 up
ip route add default via "$3"
/usr/sbin/sshd -D -f sshd_config -E "$PWD/$1/sshd.log"
"""


def run(*words):
    subprocess.run(list(map(str, words)), check=True)


def run_isolated(main):
    """Start this script again in namespaces of its own, and there call `main` with a new folder."""
    if len(sys.argv) > 1:
        return main(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        spaces = ["--net", "--pid", "--mount", "--fork", "--kill-child", "--mount-proc"]
        # The shell is the namespace's first process, and reaps the orphans.
        reaper = ["bash", "-c", '"$@"; exit $?', "hosts"]
        inside = [sys.executable, "-u", sys.argv[0], folder]
        sys.exit(subprocess.run(["unshare", *spaces, *reaper, *inside]).returncode)


def processes_on(name):
    """The live processes of a host, which are those below its `unshare`."""
    (host,) = (x for x in psutil.Process().children() if {"boot", name} <= set(x.cmdline()))
    found = []
    for process in host.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if title := " ".join(process.cmdline()):
                found.append((process, title))
    return found


def start_hosts(root):
    """Makes `root / "home"` everybody's home, and `root / "key"` the key to every host."""
    for name in ("home", "nfs", "shared"):
        (root / name).mkdir()
    run("mount", "-t", "tmpfs", "run", "/run")
    Path("/run/sshd").mkdir()
    for name, text in {
        "passwd": f"root:x:0:0::{root}/home:/bin/bash\nsshd:x:100:100::/run/sshd:/bin/false\n",
        "hosts": "127.0.0.1 localhost\n" + "".join(f"{ip} {n}\n" for n, ip in ADDRESSES.items()),
        "resolv.conf": "",
    }.items():
        (root / name).write_text(text)
        run("mount", "--bind", root / name, f"/etc/{name}")
    for name in ("key", "host_key"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / name)
    (root / "sshd_config").write_text(
        f"HostKey {root}/host_key\nAuthorizedKeysFile {root}/key.pub\n"
        "UsePAM no\nStrictModes no\nPasswordAuthentication no\nPidFile none\n"
    )
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "bridge0", "type", "bridge")
    run("ip", "address", "add", f"{_LAPTOP}/24", "dev", "bridge0")
    run("ip", "link", "set", "bridge0", "up")
    for name, address in ADDRESSES.items():
        _start_host(root, name, address)


@contextmanager
def behind_proxy(root):
    """Gives the laptop and every host a proxy, and yields the requests that reach it."""
    with recording_proxy(_LAPTOP) as (url, requests):
        for name in os.environ.keys() - without_proxies(os.environ).keys():
            del os.environ[name]
        os.environ.update(dict.fromkeys(VARIABLES, url))
        for name in ADDRESSES:
            with (root / name / "home/.bashrc").open("a") as profile:
                profile.writelines(f"export {variable}={url}\n" for variable in VARIABLES)
        yield requests


def _start_host(root, name, address):
    (root / name / "tmp").mkdir(parents=True)
    _furnish(root / name / "home", root / "home")
    spaces = ["--net", "--pid", "--mount", "--uts", "--ipc", "--fork", "--mount-proc"]
    host = subprocess.Popen(
        ["unshare", *spaces, "bash", "-ec", _BOOT, "boot", name, address, _LAPTOP],
        cwd=root,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    host.stdout.readline()
    run("ip", "link", "add", name, "type", "veth", "peer", "eth0", "netns", host.pid)
    run("ip", "link", "set", name, "master", "bridge0", "up")
    host.stdin.write(b"\n")
    host.stdin.flush()
    for _ in range(100):
        if is_open(address, 22):
            return
        time.sleep(0.2)
    raise TimeoutError(f"sshd did not start on {name}")


def _furnish(home, seen_as):
    """With no package index in reach, the cluster file's pip finds our libraries installed."""
    venv.create(home / "raven-venv", symlinks=True)
    (packages,) = home.glob("raven-venv/lib/python*/site-packages")
    (packages / "libraries.pth").write_text(str(Path(ray.__file__).parent.parent))
    script = home / "raven-venv/bin/ray"
    script.write_text(
        f"#!{seen_as}/raven-venv/bin/python\nfrom ray.scripts.scripts import main\nmain()\n"
    )
    script.chmod(0o755)
    variables = f"PATH={sys.base_prefix}/bin:$PATH PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0"
    if home.parent.name != "head":  # one CPU each, so that two trials need both workers
        variables += " RAY_OVERRIDE_RESOURCES='{\"CPU\": 1}'"
    (home / ".bashrc").write_text(f"export {variables}\n")


def is_open(address, port):
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex((address, port)) == 0
