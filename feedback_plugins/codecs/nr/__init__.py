"""The 5G NR codebooks of TS 38.214, section 5.2.2.2, with the payloads of TS 38.212."""

from feedback_plugins.codecs.nr.etype2 import EnhancedType2
from feedback_plugins.codecs.nr.type1 import Type1

__all__ = ["EnhancedType2", "Type1"]
