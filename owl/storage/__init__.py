"""Reads and writes files so that they survive kills, power cuts and other writers."""
