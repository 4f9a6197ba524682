"""One transformation a file. `lowering.py` gives their order."""
