"""A speech model as plain data, and its way to an ONNX file and back."""
