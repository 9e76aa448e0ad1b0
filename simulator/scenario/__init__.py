"""Scenarios: schema, reading and limits."""
