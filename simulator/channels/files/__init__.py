"""Channels in files: the user's own arrays, the CsiNet layout, and our data sets."""
