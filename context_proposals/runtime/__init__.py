"""How the stages run: compiled kernels, threads, ONNX sessions and devices."""
