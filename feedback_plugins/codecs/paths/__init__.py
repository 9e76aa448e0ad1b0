"""The `paths` codec: a channel sent as a list of plane waves."""

from feedback_plugins.codecs.paths.codec import Paths

__all__ = ["Paths"]
