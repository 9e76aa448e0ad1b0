"""The built-in codecs. `feedback_plugins.registry` loads each on demand."""
