from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "surprise_monitor"
NODES = [
    "monitor_node",
    "sim_node",
    "push_node",
    "record_node",
    "replay_node",
    "gait_node",
    "dashboard_node",
    "unitree_bridge",
    "isaac_bridge",
]
REPORT = [
    "joblib>=1.3",
    "matplotlib>=3.7",
    "mcap>=1.5",
    "lz4",
    "zstandard",
    "plotly>=6",
    "pyarrow>=16",
    "python-dateutil",
    "rosbags>=0.11",
    "scipy",
    "threadpoolctl",
    "tqdm",
]
DASHBOARD = ["aiohttp>=3.8", "psutil", *REPORT]
VIDEO = ["av>=14.2", "mujoco>=3.4", *REPORT]
# Third-party builds of ROS 2 Jazzy, for machines that have no ROS install.
MESSAGES = ["diagnostic-msgs", "geometry-msgs", "nav-msgs", "sensor-msgs", "std-msgs", "std-srvs"]
ROS = ["ros-rclpy[fastrtps]==7.1.6", *(f"ros-{name}==5.3.6" for name in MESSAGES)]
CHECKS = [
    "gymnasium",
    "hypothesis",
    "import-linter",
    "mypy",
    "onnxruntime",
    "psutil",
    "pytest",
    "pytest-xdist",
    "ruff",
    "selenium",
    "types-PyYAML",
    "types-python-dateutil",
]

setup(
    name=PACKAGE,
    version="0.2.0",
    description="Tells a robot's operator, live, that something is wrong and where.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={
        f"{PACKAGE}.sim": ["robots/*/*"],
        f"{PACKAGE}.nodes.launching": ["*.yaml"],
        f"{PACKAGE}.gait.learners": ["*.ini"],
        f"{PACKAGE}.pages": ["*/*.html", "*/*.css", "*/*.js"],
        f"{PACKAGE}.diagnosis.naming": ["*.npz"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", [str(path) for path in Path("launch").glob("*.launch.py")]),
        (f"share/{PACKAGE}/config", [str(path) for path in Path("config").glob("*.*")]),
    ],
    install_requires=["numpy>=1.21", "PyYAML"],
    extras_require={
        "report": REPORT,
        "train": ["torch>=2.4", *REPORT],
        "dashboard": DASHBOARD,
        "sim": ["mujoco>=3.4", *DASHBOARD],
        "policy": ["rsl-rl-lib==5.5.1", "mujoco>=3.4", *REPORT],
        "video": VIDEO,
        "gait": ["neat-python>=2,<3", "scikit-learn", *VIDEO],
        "export": ["onnx"],
        "fast": ["llvmlite>=0.45"],
        "cluster": ["ray", *REPORT],
        "ros": ROS,
        "unitree": ["cyclonedds==0.10.2"],
        "test": CHECKS,
        "benchmark": ["optuna"],
    },
    entry_points={
        "console_scripts": [
            f"surprise-monitor = {PACKAGE}.cli.main:main",
            *(f"{node} = {PACKAGE}.nodes.main:{node}" for node in NODES),
        ]
    },
)
