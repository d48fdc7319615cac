"""Keeping a node off Fast DDS's shared memory.

That transport has locks which all nodes of a machine share, so one process that is stopped or
starved while it holds one silences the others for up to 2 s. UDP has none.
"""

import os
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import rclpy

from svmrl_ros.errors import InputError
from svmrl_ros.nodes.rclpy_internals import rcl_has

_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_PEERS = "ROS_STATIC_PEERS"
_LOCALHOST_ONLY = "ROS_LOCALHOST_ONLY"
# libfastrtps reads the first. Its successor libfastdds reads the second, and warns of the first.
_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
# As many processes on a host as rmw_fastrtps looks for under the range LOCALHOST.
_PROCESSES_PER_HOST = 32

# A send never waits for a slow link. The receive buffer lasts a starved recorder most of a second
# at 1 kHz, where net.core.rmem_max allows that much.
_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>svmrl_udp</transport_id>
      <type>UDPv4</type>
      <non_blocking_send>true</non_blocking_send>
      <receiveBufferSize>1048576</receiveBufferSize>
      {transport}
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="svmrl" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>svmrl_udp</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      {discovery}
    </rtps>
  </participant>
</profiles>
"""
# A reader asks for a lost message, and confirms the last, only at a writer's heartbeat. By default
# that comes every 3 s, for which a run in lockstep would stand still, and again as it ends.
_QUICK_REPAIR = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <data_writer profile_name="svmrl" is_default_profile="true">
    <times><{period}><sec>0</sec><nanosec>20000000</nanosec></{period}></times>
  </data_writer>
</profiles>
"""
_HEARTBEAT_TAGS = ("heartbeatPeriod", "heartbeat_period")
# A unicast locator, even an empty one, keeps Fast DDS from listening to multicast.
_UNICAST_DISCOVERY = """<builtin>
  <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
  <initialPeersList>{peers}</initialPeersList>
</builtin>"""


@contextmanager
def udp_only() -> Iterator[None]:
    """Give UDP alone to a node that is made, with its context, inside this block.

    It finds the same nodes as any other would. Another middleware, and a user's own profile or
    choice of transports, are left as they are. Lockstep makes such a choice.
    """
    if "fastrtps" not in rclpy.get_rmw_implementation_identifier() or _user_has_profile():
        yield
        return
    successor = _has_mapped("/libfastdds")
    # Who asks for UDPv4 gets it from us, since under LOCALHOST the variable has no effect.
    if os.environ.get("FASTDDS_BUILTIN_TRANSPORTS", "") in ("", "UDPv4"):
        transport, discovery, variables = _localhost_settings()
        profile = _PROFILE.format(transport=transport, discovery=discovery)
    else:
        profile, variables = _QUICK_REPAIR.format(period=_HEARTBEAT_TAGS[successor]), {}
    # In memory, so that a guard also starts when the disk is full or frozen.
    with tempfile.NamedTemporaryFile("w", dir="/dev/shm", prefix="svmrl-", suffix=".xml") as file:
        file.write(profile)
        file.flush()
        with _environment(variables | {_PROFILE_VARIABLES[successor]: file.name}):
            yield


def uses_shared_memory() -> bool:
    """Tell whether this process has any of Fast DDS's shared memory open."""
    return _has_mapped("/dev/shm/fast")


def _has_mapped(name: str) -> bool:
    return name.encode() in Path("/proc/self/maps").read_bytes()


def _user_has_profile() -> bool:
    named = any(os.environ.get(name) for name in _PROFILE_VARIABLES)
    return named or any(Path(name).exists() for name in _PROFILE_FILES)


def _localhost_settings() -> tuple[str, str, dict[str, str]]:
    """Return the XML for the transport and for discovery, and the variables that go with it.

    Told to stay on this machine, rmw_fastrtps adds shared memory to any profile. So it is not
    told, and the profile does what it would have done besides.
    """
    # Humble knows only the first of these, Jazzy knows both, and Kilted only the second.
    only = rcl_has("rcl_get_localhost_only") and os.environ.get(_LOCALHOST_ONLY) == "1"
    if not rcl_has("rcl_get_automatic_discovery_range"):
        loopback = "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"
        return (loopback, "", {_LOCALHOST_ONLY: ""}) if only else ("", "", {})
    # rcl takes any range that it does not know for LOCALHOST.
    if not only and os.environ.get(_RANGE, "") in ("", "SUBNET", "SYSTEM_DEFAULT", "OFF"):
        return "", "", {}
    hosts = [] if only else filter(None, os.environ.get(_PEERS, "").split(";"))
    peers = "".join(
        f"<locator><udpv4><address>{_address(host)}</address></udpv4></locator>"
        for host in (*hosts, "127.0.0.1")
    )
    return (
        f"<maxInitialPeersRange>{_PROCESSES_PER_HOST}</maxInitialPeersRange>",
        _UNICAST_DISCOVERY.format(peers=peers),
        {_RANGE: "SYSTEM_DEFAULT", _PEERS: "", _LOCALHOST_ONLY: ""},
    )


def _address(host: str) -> str:
    try:
        return socket.gethostbyname(host)
    except (OSError, UnicodeError):
        raise InputError(f"{_PEERS}: {host!r} is not a host with an IPv4 address.") from None


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables, or unset the empty ones, for a while. Later children get the user's own."""
    before = {name: os.environ.get(name, "") for name in variables}
    _update_environment(variables)
    try:
        yield
    finally:
        _update_environment(before)


def _update_environment(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        os.environ.pop(name, None)
        if value:
            os.environ[name] = value
