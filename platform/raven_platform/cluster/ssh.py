"""Reach a cluster's head by SSH, with a tunnel to its Jobs API and with rsync."""

import os
import shlex
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from raven_platform.cluster.config import Auth
from raven_platform.errors import WorkError

_READY = "tunnel-is-ready"
_VANISHED_FILES = 24  # rsync's status when a file was replaced under it


@dataclass(frozen=True)
class Ssh:
    host: str
    auth: Auth
    alias: str | None = None  # the name of its host key, where addresses pass from host to host

    def _command(self) -> list[str]:
        options = {
            "User": self.auth.ssh_user,
            "BatchMode": "yes",
            "ConnectTimeout": "10",
            "ServerAliveInterval": "10",
            "ControlPath": "none",  # a shared master would hold the port after we are gone
            "StrictHostKeyChecking": "accept-new",
            "HostKeyAlias": self.alias,
            "ProxyCommand": self.auth.ssh_proxy_command,
            "LogLevel": "ERROR",
        }
        key = self.auth.ssh_private_key
        return [
            "ssh",
            *(["-i", str(Path(os.path.expanduser(key)))] if key else []),
            *(f"-o{name}={value}" for name, value in options.items() if value),
        ]

    @contextmanager
    def tunnel(self, remote_port: int) -> Iterator[int]:
        """Yield a port on loopback. The tunnel ends with its input, and so with this process."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        forward = ["-oExitOnForwardFailure=yes", f"-L127.0.0.1:{port}:127.0.0.1:{remote_port}"]
        with subprocess.Popen(
            [*self._command(), *forward, "--", self.host, f"echo {_READY}; cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as ssh:
            try:
                said = ""
                for line in ssh.stdout or ():
                    if _READY in line:
                        break
                    said += line
                else:
                    raise self._failure(said)
                yield port
            finally:
                ssh.terminate()

    def pull(self, folder: str, name: str, target: Path) -> None:
        """Make `target` a copy of the entry `name` in the head's `folder`."""
        target.mkdir(parents=True, exist_ok=True)
        # Files are replaced by others of the same size, at times within one second.
        options = ["--recursive", "--checksum", "--delete", "--exclude=.*"]
        self._rsync(f"cd {shlex.quote(folder)}", *options, f"{self.host}:{name}/", f"{target}/")

    def push(self, source: Path, folder: str, name: str) -> None:
        """Copy a file into the head's `folder`, unless it is there with the same content."""
        enter = f"mkdir -p {shlex.quote(folder)} && cd {shlex.quote(folder)}"
        self._rsync(enter, "--checksum", "--compress", str(source), f"{self.host}:{name}")

    def _rsync(self, enter: str, *arguments: str) -> None:
        """Run rsync inside the folder, since its releases quote remote paths differently."""
        shell = " ".join('"' + word.replace('"', '""') + '"' for word in self._command())
        done = subprocess.run(
            ["rsync", f"--rsh={shell}", f"--rsync-path={enter} && rsync", *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode not in (0, _VANISHED_FILES):
            raise self._failure(done.stderr.partition("\nrsync")[0])

    def _failure(self, said: str) -> WorkError:
        return WorkError(
            f"the cluster's head, {self.auth.ssh_user}@{self.host}: {said.strip()}\n"
            "Mend that, or use --local to work on this machine."
        )
