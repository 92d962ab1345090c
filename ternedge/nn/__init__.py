"""Ternary torch layers, and the way from a float model to a file: ternarize, finalize, export."""
