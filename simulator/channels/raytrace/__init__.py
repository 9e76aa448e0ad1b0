"""Site-specific channels, traced through a scene by Sionna RT."""
