"""Compute back ends: the CPU and CUDA kernel launchers, and ONNX Runtime sessions."""

import os

# ONNX Runtime's wheels send telemetry to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
