"""The `edgecombo-runtime` command."""
