"""Ready models, which `load` finds by name."""
