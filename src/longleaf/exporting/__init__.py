"""A model for use away from Longleaf: in 8 bits, and as an app for a phone. Needs the `onnx` extra."""
