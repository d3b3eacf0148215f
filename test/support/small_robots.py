"""A small arm and a differential drive, which publish what their ros2_control drivers would.

Each gives (arrival, topic, message) events. A seed is a power-up, with its own friction, sensor
zeros and motion.
"""

import messages
import mujoco
import numpy as np
from messages import build, header, vector
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

START = 100.0  # the first stamp
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
STORE = get_typestore(Stores.ROS2_JAZZY)
STORE.register(
    get_types_from_msg(
        "std_msgs/Header header\nstring[] joint_names\n"
        "trajectory_msgs/JointTrajectoryPoint reference\n"
        "trajectory_msgs/JointTrajectoryPoint feedback",
        CONTROLLER_STATE,
    )
)

# Name, axis, link length (m), mass (kg), stiffness (N m/rad) and dry friction (N m).
_LINKS = [
    ("shoulder_pan", "0 0 1", 0.10, 3.7, 4000, 3.0),
    ("shoulder_lift", "0 1 0", 0.42, 8.0, 4000, 3.0),
    ("elbow", "0 1 0", 0.39, 2.3, 3000, 2.0),
    ("wrist_1", "0 1 0", 0.10, 1.2, 600, 0.6),
    ("wrist_2", "1 0 0", 0.10, 1.2, 600, 0.6),
    ("wrist_3", "0 0 1", 0.08, 0.5, 600, 0.6),
]
ARM_JOINTS = [f"{name}_joint" for name, *_ in _LINKS]
_HOME, _REACH = np.array([0, 0.6, 1.2, 0.6, 0, 0]), np.array([1.2, 0.5, 0.6, 0.8, 0.8, 1.2])
_EFFORT_NOISE = np.array([0.3, 0.3, 0.3, 0.06, 0.06, 0.06])  # N m, as from motor currents
_ENCODER_STEP, _SPEED_NOISE = 2e-5, 0.003
_DAMPING_SECONDS = 0.04  # a servo's damping over its stiffness
_PHYSICS_SECONDS = 0.002
COLLISION_SECONDS, _RISE_SECONDS = 0.3, 0.05


def write(path, events):
    return messages.write_storage(path, events, store=STORE)


def _arm_model(rng):
    bodies, motors, height = "", "", 0
    for name, axis, length, mass, stiffness, friction in _LINKS:
        friction *= rng.uniform(0.9, 1.1)
        bodies += (
            f'<body pos="0 0 {height}" gravcomp="1"><joint name="{name}" axis="{axis}" '
            f'armature="{stiffness / 4000}" frictionloss="{friction}" damping="{friction}" '
            f'actuatorgravcomp="true"/><geom type="capsule" size="0.04" mass="{mass}" '
            f'fromto="0 0 0 0 0 {length}" contype="0"/>'
        )
        damping = stiffness * _DAMPING_SECONDS
        motors += f'<position joint="{name}" kp="{stiffness}" kv="{damping}"/>'
        height = length
    return mujoco.MjModel.from_xml_string(
        f'<mujoco><option timestep="{_PHYSICS_SECONDS}" integrator="implicitfast"/><worldbody>'
        f"{bodies}{'</body>' * len(_LINKS)}</worldbody><actuator>{motors}</actuator></mujoco>"
    )


def _reference(times, rng):
    """Return positions, velocities and accelerations: quintic moves to new poses, with rests."""
    reference, pose, start = np.zeros((3, len(times), len(_LINKS))), _HOME, 1.0
    reference[0] = pose
    while start < times[-1]:
        goal, seconds = _HOME + _REACH * rng.uniform(-1, 1, len(_LINKS)), rng.uniform(1.5, 3.5)
        end = start + seconds + rng.uniform(0.2, 2)
        part = slice(*np.searchsorted(times, [start, end]))
        phase = ((times[part] - start) / seconds).clip(0, 1)
        for order in range(3):
            shape = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6]).deriv(order)(phase)
            reference[order, part] = np.outer(shape, goal - pose) / seconds**order
        reference[0, part] += pose
        pose, start = goal, end
    return reference


def _finger(times, rng):
    """Return a gripper's opening, which goes from one end to the other every few seconds."""
    pauses = rng.uniform(3, 12, round(times[-1]) + 1)
    edges = np.repeat(np.cumsum(pauses), 2) + np.tile([0, 0.6], len(pauses))
    return np.interp(times, edges, np.resize([0.04, 0.01, 0.01, 0.04], len(edges)))


def arm(seconds, seed, collisions=(), newtons=15.0, rate=100, gripper=True):
    """A six-joint arm under a trajectory controller, and a gripper with its own publisher.

    At each of `collisions`, in seconds, the tool is pushed for 0.3 s in a random direction.
    """
    rng, times = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    model, reference = _arm_model(rng), _reference(times, rng)
    forces = np.zeros((len(times), 3))
    for onset in collisions:
        direction = np.random.default_rng([seed, round(onset * 1000)]).normal(size=3)
        edge = np.minimum(times - onset, onset + COLLISION_SECONDS - times) / _RISE_SECONDS
        forces += np.outer(edge.clip(0, 1), newtons * direction / np.linalg.norm(direction))
    data, states = mujoco.MjData(model), np.zeros((3, len(times), len(_LINKS)))
    data.qpos[:] = _HOME
    substeps = round(1 / rate / _PHYSICS_SECONDS)
    targets = reference[0] + _DAMPING_SECONDS * reference[1]
    for step in range(len(times)):
        data.ctrl[:], data.xfrc_applied[-1, :3] = targets[max(step - 1, 0)], forces[step]
        mujoco.mj_step(model, data, substeps)
        states[:, step] = data.qpos, data.qvel, data.qfrc_actuator
    states[0] = np.round(states[0] / _ENCODER_STEP) * _ENCODER_STEP
    states[1] += rng.normal(0, _SPEED_NOISE, states[1].shape)
    states[2] += _EFFORT_NOISE * (rng.normal(size=states[2].shape) + rng.normal(0, 0.5, 6))

    opening = _finger(times, rng)
    none, zero = np.zeros(0), build("builtin_interfaces/Duration", 0, 0)
    for step, time in enumerate((START + times).tolist()):
        stamp, (position, velocity, effort) = header(time), states[:, step]
        joints = build("sensor_msgs/JointState", stamp, ARM_JOINTS, position, velocity, effort)
        points = [
            build("trajectory_msgs/JointTrajectoryPoint", *values, none, zero)
            for values in (reference[:, step], (position, velocity, none))
        ]
        state = STORE.types[CONTROLLER_STATE](stamp, ARM_JOINTS, *points)
        yield time + 0.0003, "/joint_states", joints
        yield time + 0.0005, "/arm_controller/controller_state", state
        if gripper and step % (rate // 10) == 3:
            # Its stamp is older than the arm's last, as a second driver's may be.
            finger = messages.joint_state(time - 0.004, ["finger_joint"], opening[step : step + 1])
            yield time + 0.001, "/joint_states", finger


WHEELS = ["left_wheel_joint", "right_wheel_joint"]
SLIP_SECONDS = 1.0
_RADIUS, _TRACK, _MASS, _INERTIA = 0.08, 0.36, 15.0, 0.4
_DRIVE_RATE = 50


def _commands(times, rng):
    """Return forward and turning speeds, held for seconds at a time: arcs, spins and stops."""
    commands, start = np.zeros((len(times), 2)), 1.0
    while start < times[-1]:
        used = [(1, 1), (1, 0), (0, 1), (0, 0)][rng.choice(4, p=[0.5, 0.25, 0.1, 0.15])]
        end = start + rng.uniform(2, 6)
        speeds = rng.uniform(0.25, 0.8), rng.uniform(-1, 1)
        commands[slice(*np.searchsorted(times, [start, end]))] = np.multiply(used, speeds)
        start = end
    return commands


def driving(seconds, seed):
    """Return the times with a second of commands to go forward on either side, in `drive`."""
    times = np.arange(round(seconds * _DRIVE_RATE)) / _DRIVE_RATE
    forward = _commands(times, np.random.default_rng([seed, 1]))[:, 0] > 0
    return times[np.convolve(forward, np.ones(2 * _DRIVE_RATE), "same") == 2 * _DRIVE_RATE]


def drive(seconds, seed, slips=(), share=0.1, wheels=(0,)):
    """Two driven wheels, a passive caster with NaN fields, an IMU and wheel odometry.

    From each of `slips`, in seconds, `wheels` move the robot `share` less than they turn, for 1 s.
    Choose those times from `driving`: a wheel at rest cannot slip.
    """
    rng, dt = np.random.default_rng(seed), 1 / _DRIVE_RATE
    times = np.arange(round(seconds * _DRIVE_RATE)) * dt
    commands = _commands(times, np.random.default_rng([seed, 1]))
    grip = np.ones((len(times), 2))
    for onset in slips:
        grip[np.ix_((times >= onset) & (times < onset + SLIP_SECONDS), wheels)] = 1 - share
    to_rims = np.array([[1, -_TRACK / 2], [1, _TRACK / 2]])
    to_body, most_change = np.linalg.inv(to_rims), np.array([1.0, 2.5]) * dt
    rolling = 0.25 * rng.uniform(0.9, 1.1)  # N m
    gyro_zero, accelerometer_zero = rng.normal(0, 0.002, 3), rng.normal(0, 0.02, 3)
    limited, rims, ground, angles = np.zeros((4, 2))
    unknown, level = np.zeros(36), np.zeros(9)
    heading, place = 0.0, np.zeros(3)
    for step, time in enumerate((START + times).tolist()):
        limited = limited + (commands[step] - limited).clip(-most_change, most_change)
        rims = rims + (to_rims @ limited - rims) * dt / 0.08  # the motors' speed loop
        # A real floor makes each tyre creep by a fraction of a per cent.
        change = (rims * grip[step] * rng.normal(1, 0.005, 2) - ground) * dt / 0.05
        ground, angles = ground + change, angles + rims / _RADIUS * dt
        (speed, turn), (surge, swing) = to_body @ ground, to_body @ change / dt
        effort = _RADIUS * to_body.T @ (_MASS * surge, _INERTIA * swing)
        effort += rolling * np.tanh(rims / 0.02) + rng.normal(0, 0.03, 2)
        measured = rims / _RADIUS + rng.normal(0, 0.03, 2)
        shaking = 1 + 2 * abs(speed)
        gyro = gyro_zero + np.array([0, 0, turn]) + rng.normal(0, 0.003 * shaking, 3)
        felt = rng.normal((surge, speed * turn, 9.81), 0.03 * shaking) + accelerometer_zero
        forward, turning = to_body @ measured * _RADIUS
        heading += turning * dt
        place += np.array([np.cos(heading), np.sin(heading), 0]) * forward * dt
        facing = build(
            "geometry_msgs/Quaternion", 0.0, 0.0, np.sin(heading / 2), np.cos(heading / 2)
        )

        stamp, ticks = header(time), np.round(angles / 0.0015) * 0.0015
        values = np.append(ticks, 0), np.append(measured, np.nan), np.append(effort, np.nan)
        joints = build("sensor_msgs/JointState", stamp, [*WHEELS, "caster_joint"], *values)
        yield time + 0.0003, "/joint_states", joints
        imu = facing, level, vector(gyro), level, vector(felt), level
        yield time + 0.0005, "/imu_sensor_broadcaster/imu", build("sensor_msgs/Imu", stamp, *imu)
        pose = build("geometry_msgs/Pose", build("geometry_msgs/Point", *place), facing)
        odometry = (
            build("geometry_msgs/PoseWithCovariance", pose, unknown),
            build("geometry_msgs/TwistWithCovariance", _twist(forward, turning), unknown),
        )
        yield (
            time + 0.0007,
            "/diff_drive_controller/odom",
            build("nav_msgs/Odometry", stamp, "base_link", *odometry),
        )
        if step + 1 < len(times) and (commands[step + 1] != commands[step]).any() | (step % 5 == 0):
            order = header(time + 0.01), _twist(*commands[step + 1])
            yield (
                time + 0.01,
                "/diff_drive_controller/cmd_vel",
                build("geometry_msgs/TwistStamped", *order),
            )


def _twist(forward, turning):
    return build("geometry_msgs/Twist", vector((forward, 0, 0)), vector((0, 0, turning)))
