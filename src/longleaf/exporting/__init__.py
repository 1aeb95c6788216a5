"""A model for use without PyTorch: as an ONNX file, in 8 bits, and as an app for a phone. Needs the `onnx` extra."""
