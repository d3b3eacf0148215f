"""Listen to a Unitree robot's DDS topics. Nothing here can write to one."""

from __future__ import annotations

import socket
import time
from collections import deque
from importlib.metadata import PackageNotFoundError, version
from typing import Any
from xml.sax.saxutils import quoteattr

from surprise_monitor.errors import InputError, listing
from surprise_monitor.streams.unitree.robots import UnitreeRobot
from surprise_monitor.streams.unitree.wire import COMMAND_TOPICS, Family

CYCLONEDDS = "0.10.2"
DEPTH = 256
TYPES = {"lowstate": "LowState_", **dict.fromkeys(COMMAND_TOPICS, "LowCmd_")}
_OFFSETS = 150  # polls over which the least delay is taken


def check_setup(interface: str) -> None:
    interfaces = [name for _, name in socket.if_nameindex()]
    if interface not in interfaces:
        raise InputError(
            f"there is no network interface {interface!r}; set `interface` to the one that leads "
            f"to the robot: {listing(interfaces, 20)}"
        )
    try:
        found = version("cyclonedds")
    except PackageNotFoundError:
        raise ModuleNotFoundError(name="cyclonedds") from None
    if found != CYCLONEDDS:
        raise InputError(
            f"cyclonedds {found} is installed, and only {CYCLONEDDS} is safe: a newer subscriber "
            f"can crash the robot's own DDS. Install cyclonedds=={CYCLONEDDS}"
        )


def message_type(family: Family, topic: str) -> Any:
    from unitree_sdk2py import idl

    return getattr(getattr(idl, family.package).msg.dds_, TYPES[topic])


class UnitreeListener:
    """Takes lowstate and the commands in batches, undecoded, in the order of their arrival.

    Attributes:
        shared_domain: rmw_cyclonedds had already made the domain, so its interface applies.
    """

    def __init__(self, robot: UnitreeRobot, interface: str, domain: int) -> None:
        check_setup(interface)
        from cyclonedds import builtin, core, qos, sub
        from cyclonedds.domain import Domain, DomainParticipant
        from cyclonedds.topic import Topic

        config = (
            f"<CycloneDDS><Domain Id='any'><General><Interfaces><NetworkInterface "
            f"name={quoteattr(interface)}/></Interfaces></General></Domain></CycloneDDS>"
        )
        self.shared_domain = False
        try:
            self._domain = Domain(domain, config)
        except core.DDSException as error:
            if error.code != error.DDS_RETCODE_PRECONDITION_NOT_MET:
                raise InputError(
                    f"cannot join DDS domain {domain} on {interface}; is it up, with an address?"
                ) from None
            self.shared_domain = True
        participant = DomainParticipant(domain)
        # Best effort never makes the robot's writers wait or send again.
        policy = qos.Qos(qos.Policy.Reliability.BestEffort, qos.Policy.History.KeepLast(DEPTH))
        family, topics = robot.family, ("lowstate", *robot.command_topics)
        self._readers = {
            topic: sub.DataReader(
                participant, Topic(participant, f"rt/{topic}", message_type(family, topic)), policy
            )
            for topic in topics
        }
        self._take = sub.ddspy_take
        self._offsets: dict[str, deque[float]] = {topic: deque(maxlen=_OFFSETS) for topic in topics}
        self._writers = builtin.BuiltinDataReader(participant, builtin.BuiltinTopicDcpsPublication)

    def poll(self) -> list[tuple[float, str, bytes]]:
        """Return the arrival time, topic and bytes of each new message."""
        messages = []
        for topic, reader in self._readers.items():
            taken = self._take(reader._ref, DEPTH)
            sent = [(info.source_timestamp * 1e-9, data) for data, info in taken if info.valid_data]
            if sent:
                # Each sender has its own clock. The quickest recent delivery relates it to ours.
                offsets, offset = self._offsets[topic], time.time() - sent[-1][0]
                if offsets and abs(offset - offsets[-1]) > 0.5:
                    offsets.clear()
                offsets.append(offset)
                offset = min(offsets)
                messages += [(at + offset, topic, data) for at, data in sent]
        return sorted(messages, key=lambda message: message[0])

    def state_types(self) -> set[str]:
        """Return the types that are being published on lowstate."""
        writers = [writer for writer in self._writers.read(4096) if writer.sample_info.valid_data]
        return {writer.type_name for writer in writers if writer.topic_name == "rt/lowstate"}
