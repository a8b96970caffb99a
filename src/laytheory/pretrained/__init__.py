"""Downloading pretrained models, and building and running their ONNX graphs."""
