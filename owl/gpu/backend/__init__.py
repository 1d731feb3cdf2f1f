"""Picks and opens what computes on a device. The rest of owl reaches `gpu` only through this package."""
