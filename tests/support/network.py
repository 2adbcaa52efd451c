"""A real dask scheduler and workers, each in a network namespace of its own, with no route to anywhere else."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import sys

from support.project import eventually

HUB = "10.77.0.1"
ADDRESS = f"tls://{HUB}:8786"
_DASK = (sys.executable, "-m", "dask")


@functools.cache
def why_no_namespaces():
    if missing := [tool for tool in ("unshare", "nsenter", "ip") if not shutil.which(tool)]:
        return f"{missing[0]} is not installed"
    script = (
        "ip link add name hub type bridge && ip link add name near type veth peer name far && mount -t tmpfs x /tmp"
    )
    tried = subprocess.run(["unshare", "-Urnm", "sh", "-c", script], capture_output=True, text=True)
    return f"namespaces cannot be made: {tried.stderr.strip()}" if tried.returncode else None


def certificates(folder):
    """Variables by which dask finds a new certificate, for every role, in `folder`."""
    from distributed import Security

    made = Security.temporary()
    (folder / "cert.pem").write_text(made.tls_ca_file)
    (folder / "key.pem").write_text(made.tls_client_key)
    tls, roles = "DASK_DISTRIBUTED__COMM__TLS__", ("SCHEDULER", "WORKER", "CLIENT")
    own = {f"{tls}{role}__{part.upper()}": str(folder / f"{part}.pem") for role in roles for part in ("cert", "key")}
    return {f"{tls}CA_FILE": str(folder / "cert.pem"), **own}


class Network:
    """A bridge, at which the client sits. `hidden` is a folder that the scheduler and the workers see empty."""

    def __init__(self, folder, env, hidden):
        self._folder, self._env, self._hidden = folder, env, hidden
        self._started, self.workers = [], []
        self._hub = self._namespace("unshare", "-Urn")
        self.enter = self._entering(self._hub)
        self.sh(
            f"ip link set lo up; ip link add name hub type bridge; ip addr add {HUB}/24 dev hub; ip link set hub up"
        )
        self.scheduler = self._dask(self._hub, HUB, "scheduler", "--protocol", "tls", "--port", "8786")

    def add_workers(self, count, threads):
        for number in range(len(self.workers), len(self.workers) + count):
            holder, host = self._namespace(*self.enter, "unshare", "-n"), f"10.77.0.{10 + number}"
            self.sh(f"ip link add name w{number} type veth peer name eth0 netns {holder.pid}")
            self.sh(f"ip link set w{number} master hub up")
            self.sh(f"ip link set lo up; ip addr add {host}/24 dev eth0; ip link set eth0 up", holder)
            own = ("--nthreads", str(threads), "--no-nanny", "--local-directory", str(self._folder / f"w{number}"))
            self.workers.append(self._dask(holder, host, "worker", ADDRESS, *own, "--memory-limit", "0"))
        for number in range(len(self.workers) - count, len(self.workers)):
            log = self._folder / f"10.77.0.{10 + number}.log"
            eventually(lambda log=log: "Registered to" in log.read_text(), "a worker to join")

    def link(self, worker, state):
        self.sh(f"ip link set w{worker} {state}")

    def sh(self, script, holder=None):
        subprocess.run([*self._entering(holder or self._hub), "sh", "-ec", script], check=True)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def _entering(self, holder):
        return [shutil.which("nsenter"), "-t", str(holder.pid), "-U", "-n", "--preserve-credentials"]

    def _namespace(self, *maker):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = subprocess.Popen([*maker, "sh", "-c", "echo; exec cat"], start_new_session=True, **pipes)
        self._started.append(holder)
        holder.stdout.readline()
        return holder

    def _dask(self, holder, host, *args):
        blind = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(self._hidden)]
        command = [*self._entering(holder), *blind, *_DASK, *args, "--host", host]
        command += ["--no-dashboard", "--dashboard-address", f"{host}:0"]
        with (self._folder / f"{host}.log").open("w") as log:
            options = {"cwd": self._folder, "env": {**self._env, "HOST": host}, "stdout": log, "stderr": log}
            self._started.append(subprocess.Popen(command, start_new_session=True, **options))
        return self._started[-1]


@contextlib.contextmanager
def network(folder, env, hidden):
    made = Network(folder, env, hidden)
    try:
        yield made
    finally:
        made.close()
