"""The 3GPP TR 38.901 models: UMa, UMi, RMa and CDL."""
