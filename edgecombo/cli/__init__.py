"""The `edgecombo` command."""
