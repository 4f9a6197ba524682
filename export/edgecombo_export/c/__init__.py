"""A model file as C: passes lower its graph, and emx-onnx-cgen writes the loops."""
