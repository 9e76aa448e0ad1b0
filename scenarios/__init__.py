"""The bundled scenarios: YAML files that `csilink run` finds by bare name."""
