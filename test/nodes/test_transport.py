"""Our nodes beside plain rclpy nodes. Whatever could leave the machine has a network of its own."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from support.ros import wait_for
from support.small_node import small_node

from svmrl_ros.cli.bringup.domain import private_domain
from svmrl_ros.nodes import transport
from svmrl_ros.nodes.rclpy_internals import rcl_has

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
needs_ranges = pytest.mark.skipif(
    not rcl_has("rcl_get_automatic_discovery_range"), reason="Humble has no discovery ranges"
)
TALK = """
from std_msgs.msg import String
inbox = Inbox(node, String, "{hears}", LATCHED)
node.create_publisher(String, "{says}", LATCHED).publish(String(data="x" * 300_000))
"""
SHARED_PROFILE = """<profiles><participant profile_name="mine" is_default_profile="true">
<rtps><useBuiltinTransports>true</useBuiltinTransports></rtps></participant></profiles>"""


@pytest.fixture
def environment():
    with private_domain() as variables:
        yield variables


class Host:
    """A network namespace with only a loopback."""

    def __init__(self, pid):
        self.pid = pid
        self.prefix = ["nsenter", f"--target={pid}", "--user", "--net", "--preserve-credentials"]

    def ip(self, words):
        return subprocess.check_output([*self.prefix, "ip", *words.split()], text=True)

    def packets_sent(self):
        """Count the packets that went anywhere but to this host."""
        lines = Path(f"/proc/{self.pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[10]) for line in lines if "cable" in line)


@contextmanager
def host(beside=None):
    unshare = [*beside.prefix, "unshare"] if beside else ["unshare", "--map-root-user"]
    script = (
        "echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6; ip link set lo up && echo && cat"
    )
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip("util-linux or iproute2 is missing")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*unshare, "--net", "sh", "-c", script], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("network namespaces are not allowed here")
        yield Host(holder.pid)


def shares_memory(node):
    node.run("pass")
    return "/dev/shm/fast" in Path(f"/proc/{node.popen.pid}/maps").read_text()


def assert_they_talk(ours, ordinary):
    ours.run(TALK.format(hears="theirs", says="ours"))
    ordinary.run(TALK.format(hears="ours", says="theirs"))
    for node in (ours, ordinary):
        wait_for(lambda node=node: node.value("inbox.take() is not None"), "a message")
    assert shares_memory(ordinary)
    assert not shares_memory(ours)


@pytest.mark.parametrize(
    "variables",
    [
        {RANGE: "SUBNET"},
        {RANGE: "LOCALHOST", "FASTDDS_BUILTIN_TRANSPORTS": ""},
        {RANGE: "", "ROS_LOCALHOST_ONLY": "1"},
    ],
    ids=["subnet", "localhost", "localhost_only"],
)
def test_it_talks_to_ordinary_nodes_without_shared_memory(environment, variables, capfd):
    environment |= variables
    with (
        host() as alone,
        small_node(environment, alone.prefix) as ours,
        small_node(environment | {"ORDINARY": "1"}, alone.prefix) as ordinary,
    ):
        assert_they_talk(ours, ordinary)
        inherited = ours.value("os.popen('env').read()").splitlines()
    assert {f"{name}={value}" for name, value in variables.items() if value} <= set(inherited)
    assert not any("PROFILES_FILE" in line for line in inherited)
    assert "PROFILES_FILE" not in capfd.readouterr().err


@needs_ranges
def test_localhost_reaches_its_static_peers_and_nothing_else(environment):
    with ExitStack() as stack:
        here = stack.enter_context(host())
        there = stack.enter_context(host(here))
        here.ip(f"link add cable type veth peer name cable netns {there.pid}")
        for number, end in enumerate((here, there), 1):
            end.ip(f"address add 10.0.0.{number}/24 dev cable")
            end.ip("link set cable up")
        wait_for(lambda: all("state UP" in end.ip("link show cable") for end in (here, there)))
        here.ip("route add default via 10.0.0.2")
        remote = stack.enter_context(small_node(environment | {"ORDINARY": "1"}, there.prefix))
        with (
            small_node(environment, here.prefix) as ours,
            small_node(environment | {"ORDINARY": "1"}, here.prefix) as local,
        ):
            assert_they_talk(ours, local)
        assert here.packets_sent() == 0
        with small_node(environment | {"ROS_STATIC_PEERS": "10.0.0.2"}, here.prefix) as ours:
            assert_they_talk(ours, remote)
        assert here.packets_sent() > 0


def test_humbles_profile_keeps_to_the_loopback(environment, monkeypatch):
    monkeypatch.setattr(transport, "rcl_has", lambda name: name == "rcl_get_localhost_only")
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    environment[RANGE] = "SYSTEM_DEFAULT"
    with host() as alone, transport.udp_only():
        environment |= {k: v for k, v in transport.os.environ.items() if "PROFILES_FILE" in k}
        assert "ROS_LOCALHOST_ONLY" not in transport.os.environ
        with small_node(environment, alone.prefix) as ours:
            assert not shares_memory(ours)
            table = Path(f"/proc/{alone.pid}/net/udp").read_text().splitlines()[1:]
    addresses = {line.split()[1].partition(":")[0] for line in table}
    # 127.0.0.1, and the multicast group that it has joined there.
    assert addresses == {"0100007F", "0100FFEF"}


@pytest.mark.parametrize("choice", ["variable", "folder", "transports"])
def test_a_users_own_choice_stands_and_is_warned_of(environment, tmp_path, choice, capfd):
    for library in ("FASTRTPS", "FASTDDS"):
        path = tmp_path / ("mine.xml" if choice != "folder" else f"DEFAULT_{library}_PROFILES.xml")
        path.write_text(SHARED_PROFILE)
        if choice == "variable":
            environment[f"{library}_DEFAULT_PROFILES_FILE"] = str(path)
    if choice == "transports":
        environment["FASTDDS_BUILTIN_TRANSPORTS"] = "DEFAULT"
    with small_node(environment, cwd=tmp_path) as ours:
        ours.run("shield_loop(node, Priority.CONTROLLER)")
        assert shares_memory(ours)
        wait_for(lambda: "use shared memory" in capfd.readouterr().err, "the warning")


@needs_ranges
def test_a_static_peer_that_is_no_host_is_bad_input(environment, capfd):
    with small_node(environment | {"ROS_STATIC_PEERS": "two..dots"}) as ours:
        assert ours.popen.wait() == 2
    assert "ROS_STATIC_PEERS: 'two..dots' is not a host" in capfd.readouterr().err
