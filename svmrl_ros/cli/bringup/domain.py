"""A ROS domain of one run's own, on this machine alone."""

import os
import random
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from svmrl_ros.errors import SvmrlError

# 0 is everybody's default, and higher domains reach into Linux's ephemeral ports.
_DOMAINS = range(1, 101)


@contextmanager
def private_domain() -> Iterator[dict[str, str]]:
    """Reserve a domain that nothing here uses, and yield the environment that selects it."""
    callers = os.environ.get("ROS_DOMAIN_ID")
    for domain in random.Random().sample(_DOMAINS, len(_DOMAINS)):
        with socket.socket(socket.AF_UNIX) as reservation:
            if str(domain) != callers and _reserve(domain, reservation):
                yield _environment(domain)
                return
    raise SvmrlError("every ROS domain from 1 to 100 is in use on this machine.")


def _reserve(domain: int, reservation: socket.socket) -> bool:
    try:
        # An abstract socket is a lock between users that no crash can leave behind.
        reservation.bind(f"\0svmrl-domain-{domain}")
        with ExitStack() as probes:
            # The ports that DDS gives to a domain's discovery and its first participants.
            for offset in (0, *range(10, 30)):
                probe = probes.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                probe.bind(("127.0.0.1", 7400 + 250 * domain + offset))
    except OSError:
        return False
    return True


def _environment(domain: int) -> dict[str, str]:
    elsewhere = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY")
    environment = {name: value for name, value in os.environ.items() if name not in elsewhere}
    environment["ROS_DOMAIN_ID"] = str(domain)
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if environment.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
    return environment
