"""The COST 2100 channel model, as version 3.1 of its reference implementation behaves."""
