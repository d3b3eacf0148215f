"""Stock messages as rosbags builds them, for tests that need no ROS."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from surprise_monitor.recordings.bags.writer import BagWriter

STORE = get_typestore(Stores.ROS2_JAZZY)


def build(type_name, *args, **fields):
    return STORE.types[type_name.replace("/", "/msg/")](*args, **fields)


def header(time):
    stamp = build("builtin_interfaces/Time", *divmod(round(time * 1e9), 10**9))
    return build("std_msgs/Header", stamp, "")


def joint_state(time, names, position, velocity=()):
    values = (np.array(array, float) for array in (position, velocity, ()))
    return build("sensor_msgs/JointState", header(time), list(names), *values)


def array(values):
    layout = build("std_msgs/MultiArrayLayout", [], 0)
    return build("std_msgs/Float32MultiArray", layout, np.array(values, np.float32))


def vector(values):
    return build("geometry_msgs/Vector3", *map(float, values))


def twist(linear):
    return build("geometry_msgs/Twist", vector(linear), vector((0, 0, 0)))


def imu(time, gyro):
    upright, unknown = build("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0), np.zeros(9)
    rest = vector((0, 0, 9.81))
    return build(
        "sensor_msgs/Imu", header(time), upright, unknown, vector(gyro), unknown, rest, unknown
    )


def standard(arrays, step, time, env=0, episode=0):
    """Return one step as the (topic, message) pairs of the standard topics."""
    obs = [*arrays["obs"][step, env], episode]
    return [
        ("observation", joint_state(time, [*arrays["obs_names"], "episode"], obs)),
        ("action", joint_state(time, arrays["action_names"], arrays["actions"][step, env])),
    ]


def column(rows, name):
    return [row[name] for row in rows]


def write_storage(path, events, storage="MCAP", compression=None, store=STORE):
    """Write a rosbag2 folder, or a ROS 1 bag. `compression` is FILE, MESSAGE or STORAGE."""
    if storage == "ROS1":
        writer, store = rosbag1.Writer(path), get_typestore(Stores.ROS1_NOETIC)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD
            )
    connections = {}
    with writer:
        for time, topic, message in events:
            name = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=store)
            data = (
                STORE.serialize_cdr(message, name)
                if storage == "ROS1"
                else store.serialize_cdr(message, name)
            )
            writer.write(
                connections[topic],
                round(time * 1e9),
                STORE.cdr_to_ros1(data, name) if storage == "ROS1" else data,
            )
    return path


def robot_events(arrays, steps, env=0, start=9.0):
    """Return a robot's usual topics: joints and commands at 50 Hz, and an IMU at 200 Hz."""
    joints = [name.partition(".")[2] for name in arrays["action_names"]]
    for step in steps:
        time, obs = start + step * 0.02, arrays["obs"][step % len(arrays["obs"]), env]
        for age in (0.015, 0.01, 0.005, 0):
            yield time - age, "/imu", imu(time - age, obs[3:6] + age)
        yield time, "/joint_states", joint_state(time, joints, obs[12:24], obs[24:36])
        action = arrays["actions"][step % len(arrays["obs"]), env]
        yield time + 0.001, "/joint_commands", joint_state(time, joints, action)


def write_bag(path, events):
    writer = BagWriter(path)
    for time, topic, message in events:
        data = STORE.serialize_cdr(message, message.__msgtype__)
        writer.write(topic, message.__msgtype__, round(time * 1e9), data)
    writer.close()
    return path


def standard_events(arrays, steps, namespace=""):
    return [
        (100 + step * 0.02, f"{namespace}/{topic}", message)
        for step in steps
        for topic, message in standard(arrays, step, 7 + step * 0.02, episode=step // 1000)
    ]
