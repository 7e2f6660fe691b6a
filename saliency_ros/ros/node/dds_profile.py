"""Selects a process's Fast DDS profile. As a script, prints shell exports for the loopback one.

`config_directory` is always the package's config directory.
"""

import os
import shlex
import sys
from pathlib import Path

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
LOCAL_PROFILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
"""Fast DDS reads these from the working directory."""


def get_loopback_environment(config_directory: Path) -> dict[str, str]:
    """Return the environment variables that keep all DDS traffic on this machine."""
    return dict.fromkeys(PROFILE_VARIABLES, str(config_directory / "loopback-dds.xml")) | {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_DISCOVERY_SERVER": "",
        "ROS_STATIC_PEERS": "",
    }


def get_robot_environment(config_directory: Path) -> dict[str, str]:
    """Return the environment variables for large frames; none if the user has configured DDS."""
    has_profile = any(map(os.getenv, PROFILE_VARIABLES)) or any(map(os.path.exists, LOCAL_PROFILES))
    # A profile can only replace the built-in transports, which these two choose.
    transports = os.getenv("FASTDDS_BUILTIN_TRANSPORTS", "")
    if has_profile or transports not in ("", "DEFAULT") or os.getenv("ROS2_EASY_MODE"):
        return {}
    is_local = (
        os.getenv("ROS_LOCALHOST_ONLY") == "1"
        # ROS treats an unknown discovery range as LOCALHOST.
        or os.getenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "") not in ("", "SUBNET", "SYSTEM_DEFAULT")
    )
    name = "localhost-dds.xml" if is_local else "robot-dds.xml"
    return dict.fromkeys(PROFILE_VARIABLES, str(config_directory / name))


if __name__ == "__main__":
    for variable, value in get_loopback_environment(Path(sys.argv[1])).items():
        print(f"export {variable}={shlex.quote(value)}")
