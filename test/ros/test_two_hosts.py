"""The camera and the detector on one host, pipeline_node on another, and a link that drops.

Both hosts are network namespaces that this test makes, joined by a veth pair, with no way out.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from ros_rig import PATIENCE, UNHURRIED, Rig

from context_proposals.ros.topics import FILTERED

HERE, THERE = "192.0.2.1", "192.0.2.2"
VETH = "link add here type veth peer name there"
PRIVATE = ["unshare", "--net", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
# Its own shared memory and machine id, or DDS would take a short cut past the link.
OTHER_HOST = f"""
mount -t tmpfs tmpfs /dev/shm
echo 0123456789abcdef0123456789abcdef > /dev/shm/id
[ ! -f /etc/machine-id ] || mount --bind /dev/shm/id /etc/machine-id
ip link set lo up
until ip address add {THERE}/24 dev there 2> /dev/null; do echo made; sleep 0.05; done
ip link set there up
until ip link show there | grep -q "state UP"; do sleep 0.05; done
echo up
exec cat
"""


def ip(command):
    return subprocess.check_output(["ip", *command.split()], text=True)


@contextmanager
def other_host():
    """Gives the prefix that runs a command there. DDS looks for links only when it starts."""
    for command in ("link set lo up", VETH, f"address add {HERE}/24 dev here", "link set here up"):
        ip(command)
    command = ["unshare", "--net", "--mount", "sh", "-ec", OTHER_HOST]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        host.stdout.readline()
        ip(f"link set there netns {host.pid}")
        assert b"up\n" in iter(host.stdout.readline, b"")
        while "state UP" not in ip("link show here"):
            time.sleep(0.05)
        yield ["nsenter", f"--target={host.pid}", "--net", "--mount", "--preserve-credentials"]


def scenario(folder):
    os.environ["ROS_STATIC_PEERS"] = THERE
    with other_host() as prefix, Rig(folder) as rig:
        env = {"ROS_STATIC_PEERS": HERE}
        rig.start("pipeline_node", prefix=prefix, env=env, **UNHURRIED)
        rig.connect()
        rig.until_filtering()
        rig.audit()

        ip("link set here down")
        answered = len(rig.heard[FILTERED])
        for _ in range(10):
            rig.publish(rig.messages())
            rig.spin(0.2)
        assert len(rig.heard[FILTERED]) == answered < len(rig.sent)
        ip("link set here up")
        rig.audit()
        rig.until_filtering()
        rig.audit()


def test_no_detection_is_lost_when_the_link_drops_and_returns(tmp_path):
    probe = [*PRIVATE, "ip", *VETH.split()]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this user may not make network namespaces")
    if os.environ.get("ROS_DISTRO") == "humble":
        pytest.skip("Humble has no ROS_STATIC_PEERS")
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [*PRIVATE, sys.executable, __file__, tmp_path]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=4 * PATIENCE)
    assert result.returncode == 0, result.stderr


if __name__ == "__main__":
    scenario(Path(sys.argv[1]))
