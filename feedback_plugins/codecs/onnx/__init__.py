"""A trained encoder and decoder from ONNX files."""

from feedback_plugins.codecs.onnx.codec import Onnx

__all__ = ["Onnx"]
