"""A small language for LLVM IR: running a Python function emits the loops that it spells out."""
