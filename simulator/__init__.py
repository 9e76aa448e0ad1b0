"""A link-level simulator for CSI feedback in FDD massive MIMO."""
