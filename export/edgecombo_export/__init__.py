"""Fitted models in, one verified ONNX file out."""
