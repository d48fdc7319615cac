"""Package metadata. It lives here because colcon cannot read all of it from pyproject.toml."""

from glob import glob

from setuptools import find_packages, setup

NODES = ("arm_sim", "svmrl_controller", "svmrl_guard", "recorder", "svm_a2c")

setup(
    name="svmrl_ros",
    version="0.1.0",
    description="A ROS 2 torque controller for robot arms that learns online with kernel methods",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["svmrl_ros", "svmrl_ros.*"]),
    package_data={
        "svmrl_ros": [
            "py.typed",
            "bench/*.cpp",
            "data/urdf/*",
            "data/config/*.*",
            "data/config/*/*",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/svmrl_ros"]),
        ("share/svmrl_ros", ["package.xml"]),
        ("share/svmrl_ros/launch", glob("launch/*.launch.py")),
        ("share/svmrl_ros/urdf", glob("urdf/*")),
        ("share/svmrl_ros/config", glob("config/*.*")),
        ("share/svmrl_ros/config/moveit", glob("config/moveit/*")),
        ("share/svmrl_ros/config/controller_manager", glob("config/controller_manager/*")),
    ],
    install_requires=[
        "gymnasium>=1.0",
        "joblib>=1.3",
        "lz4",
        "matplotlib>=3.5",
        "mcap>=1.6",
        "numpy>=1.21",
        "pillow>=9.1",
        "pin>=2.6",
        "pybullet>=3.2",
        "PyYAML>=5.4",
        "rosbags>=0.11",
        "scipy>=1.8",
        "threadpoolctl>=3.1",
        "tqdm>=4.57",
        "xacro>=2.0",
        "zstandard",
    ],
    extras_require={
        "standalone": [
            "ros-rclpy[fastrtps]",
            "ros-diagnostic-msgs",
            "ros-geometry-msgs",
            "ros-sensor-msgs",
            "ros-std-msgs",
            "ros-std-srvs",
            "ros-trajectory-msgs",
        ],
        "deep": ["stable-baselines3>=2.4"],
        "dask": ["distributed"],
        "mujoco": ["mujoco>=3.2"],
        # What builds the tests' stand-ins for control_msgs and controller_manager_msgs.
        "interfaces": [
            "catkin_pkg",
            "cmake",
            "ros-ament-cmake",
            "ros-ament-cmake-include-directories",
            "ros-ament-cmake-ros-core",
            "ros-ament-package",
        ],
        "test": [
            "hypothesis",
            "import-linter",
            "mypy",
            "psutil",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-PyYAML",
        ],
    },
    entry_points={
        "console_scripts": [
            "svmrl = svmrl_ros.cli.main:main",
            *(f"{node} = svmrl_ros.nodes.{node}:main" for node in NODES),
        ]
    },
    zip_safe=False,
)
