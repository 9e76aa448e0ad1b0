"""`mixture`: a learned transform codec. docs/mixture.md describes the method."""

from feedback_plugins.codecs.mixture.codec import Mixture

__all__ = ["Mixture"]
