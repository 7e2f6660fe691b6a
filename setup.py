"""The package, with dependencies that fit the environment's own NumPy, OpenCV and ONNX Runtime."""

import os
import site
from ctypes.util import find_library
from importlib.machinery import PathFinder
from importlib.metadata import distributions
from pathlib import Path

from setuptools import find_packages, setup

# pip isolates a build from the target environment, so search its directories directly.
SITE_DIRS = site.getsitepackages() + ([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])


def get_installed_version(name: str) -> str:
    """Return the version of distribution `name` in the target environment, or ""."""
    return next((package.version for package in distributions(name=name, path=SITE_DIRS)), "")


def select_onnx_runtime() -> str:
    """Return one build, since they overwrite each other: requested, installed or by hardware."""
    if requested := os.environ.get("SALIENCY_ONNXRUNTIME"):
        return requested
    for name in ("onnxruntime-gpu", "onnxruntime"):
        if get_installed_version(name):
            return name
    return "onnxruntime-gpu" if find_library("cuda") and IS_X86 else "onnxruntime"


def select_numpy() -> str:
    """Return the NumPy requirement; NumPy 1 stays, as cv_bridge and OpenCV are built against it."""
    return "numpy>=1.22" + (",<2" if get_installed_version("numpy").startswith("1.") else "")


def select_opencv() -> list[str]:
    """Return an OpenCV requirement if none is installed; with ROS, version 4 for cv_bridge."""
    if PathFinder.find_spec("cv2", SITE_DIRS):
        return []
    return ["opencv-python-headless>=4.5" + (",<5" if os.environ.get("ROS_DISTRO") else "")]


def select_numba_cuda() -> list[str]:
    """Return requirements for numba-cuda with this machine's CUDA, and a compatible NumPy."""
    names = ["numba-cuda[cu13]>=0.30" if IS_X86 else "numba-cuda>=0.30", "numpy<2.5"]
    # JetPack supplies CUDA, which is 12 in JetPack 6. The bindings must not be newer.
    has_cuda_13 = IS_X86 or (find_library("cudart") or "").endswith(".13")
    return names if has_cuda_13 else [*names, "cuda-bindings<13"]


IS_X86 = os.uname().machine == "x86_64"
RUNTIME = select_onnx_runtime()
CUDA_LIBRARIES = ["onnxruntime-gpu[cuda,cudnn]"] if RUNTIME.endswith("-gpu") and IS_X86 else []

EXTRAS = {
    "demo": ["scikit-image"],
    # The dependencies of PySODMetrics. It is installed with --no-deps, because it requires its own
    # OpenCV, an old NumPy, and a scikit-image that has no build for Python 3.14.
    "evaluate": ["scikit-image", "scikit-learn", "matplotlib"],
    "video": ["av>=12"],
    "dask": ["distributed"],
    "train": ["torch>=2.14", "timm>=1.0.15", "onnx", "onnxscript", "trimesh"],
    "cuda": [*select_numba_cuda(), *CUDA_LIBRARIES],
}
EXTRAS["test"] = ["pytest", "pytest-xdist", "ruff", "mypy", "types-PyYAML", "types-tqdm", "psutil"]
EXTRAS["test"] += [
    name for extra in ("demo", "video", "evaluate", "dask", "train") for name in EXTRAS[extra]
]
EXTRAS["test"] += select_numba_cuda()

setup(
    name="saliency_ros",
    version="0.4.0",
    description="Tells a robot what stands out in its camera image, with no classes to train.",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10",  # A node runs on the Python of its ROS, and Humble has 3.10.
    packages=find_packages(include=["saliency_ros*"]),
    # Old setuptools does not support "**".
    package_data={"": ["py.typed", "models/*", "*.html", "*.xml", "*/*.msg", "*/*.srv"]},
    entry_points={"console_scripts": ["saliency = saliency_ros.cli.main:main"]},
    install_requires=[
        select_numpy(),
        "scipy>=1.8",
        "numba>=0.61.2",  # Earlier ones leave several kernels unvectorised.
        f"{RUNTIME}>=1.19",
        *select_opencv(),
        "threadpoolctl>=3",
        "rosbags>=0.11.7",
        "lz4",
        'backports.zstd; python_version < "3.14"',
        "pillow",
        "huggingface-hub",
        "safetensors",
        "pycocotools>=2.0.11",
        "rosbags-image>=0.10.4",
        "pyyaml",
        "jinja2",
        "tqdm",
    ],
    extras_require=EXTRAS,
)
