"""The one import of OpenVINO, made safe."""

import sys

import numpy as np

# Importing OpenVINO reports usage over the network, unless this module is absent.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402
from openvino import opset13  # noqa: E402

# The bindings set up their NumPy support on first use, and deadlock if two threads get there together.
ov.Tensor(np.zeros(1, np.uint8), shared_memory=True)

__all__ = ["opset13", "ov"]
