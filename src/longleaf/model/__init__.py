"""The trained model: its file, its answers and its ONNX."""
