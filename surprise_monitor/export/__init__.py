"""A detector step as an ONNX graph."""
