"""Hosts made of network and pid namespaces, each wired to the test's own network."""

import subprocess
import sys
from contextlib import suppress

import psutil

from tests.support.waiting import wait_until

NETWORK = "10.77.0"
BRIDGE = "rltest"


def ip(*arguments):
    subprocess.run(["ip", *map(str, arguments)], check=True)


class Network:
    """The test itself is host 1."""

    def __init__(self):
        self.hosts = []

    def __enter__(self):
        ip("link", "add", BRIDGE, "type", "bridge")
        ip("address", "add", f"{NETWORK}.1/24", "dev", BRIDGE)
        ip("link", "set", BRIDGE, "up")
        return self

    def __exit__(self, *_):
        for host in self.hosts:
            host.power_off()
        ip("link", "delete", BRIDGE)

    def add_host(self):
        self.hosts.append(Host(len(self.hosts) + 2))
        return self.hosts[-1]


class Host:
    def __init__(self, number):
        self.address, self._link = f"{NETWORK}.{number}", f"{BRIDGE}{number}"
        boot = f"hostname node{number} && while :; do sleep 3600; done"  # the shell reaps orphans
        self._outside = subprocess.Popen(["unshare", "-nupf", "--mount-proc", "--kill-child", "sh", "-c", boot])
        self._first = wait_until(lambda: len(found := psutil.Process(self._outside.pid).children(True)) == 2 and found)[
            0
        ]
        self.prefix = ["nsenter", f"--target={self._first.pid}", "--net", "--uts", "--pid", "--mount", "--wd"]
        ip("link", "add", self._link, "type", "veth", "peer", "name", "eth0", "netns", self._first.pid)
        ip("link", "set", self._link, "master", BRIDGE, "up")
        self.run("sh", "-c", f"ip link set lo up && ip address add {self.address}/24 dev eth0 && ip link set eth0 up")

    def run(self, *command):
        subprocess.run([*self.prefix, *command], check=True, stdout=subprocess.DEVNULL)

    def start_ray(self, *options):
        common = [f"--node-ip-address={self.address}", "--num-cpus=2", "--object-store-memory=100000000"]
        self.run(sys.executable, "-m", "ray.scripts.scripts", "start", *common, *options)

    def cut_off_from(self, address, *, restore=False):
        self.run("ip", "route", "delete" if restore else "add", "blackhole", address)

    def power_off(self):
        """The end of a pid namespace's first process is the end of all in it."""
        with suppress(psutil.NoSuchProcess):
            self._first.kill()
        self._outside.wait()
