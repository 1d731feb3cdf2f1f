"""Builds the download for Windows."""
