"""The host's processor, and the memory usage of a process."""

import os
import platform
import resource
import sys
from contextlib import suppress
from pathlib import Path

INSTRUCTION_SETS = {
    "avx2": "AVX2",
    "avx512f": "AVX-512",
    "avx512vnni": "VNNI",
    "avxvnni": "VNNI",
    "amx-int8": "AMX",
    "neon": "NEON",
    "dotprod": "DotProd",
    "sve": "SVE",
}
"""The extensions that determine the speed of kernels and int8 networks, by LLVM's names."""


def describe_machine() -> dict[str, str]:
    """Return descriptions of the machine, its processor and its instruction sets."""
    from llvmlite import binding

    features = {}
    with suppress(RuntimeError):  # Feature detection fails on some Arm systems.
        features = binding.get_host_cpu_features()
    supported = dict.fromkeys(name for key, name in INSTRUCTION_SETS.items() if features.get(key))
    machine = f"{platform.machine()}, {os.cpu_count()} cores, {platform.system()}"
    processor = binding.get_host_cpu_name()
    return {"machine": machine, "processor": processor, "instructions": ", ".join(supported)}


def read_memory_usage(pid: int | str = "self") -> dict[str, float]:
    """Return peak_mb and resident_mb of process `pid`, including resident shared memory."""
    fields = {"peak_mb": "VmHWM:", "resident_mb": "VmRSS:"}
    if sys.platform == "darwin":  # macOS has no /proc, and runs no node.
        return dict.fromkeys(fields, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
    tokens = Path(f"/proc/{pid}/status").read_text().split()
    return {name: int(tokens[tokens.index(key) + 1]) * 1024 / 1e6 for name, key in fields.items()}
