"""Fitted models in, one verified ONNX file out."""

import edgecombo_runtime  # noqa: F401  # Turns onnxruntime's telemetry off.
