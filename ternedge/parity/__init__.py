"""Proof that every way of running a file gives the same answers."""
