"""Measurements of owl. Run each from the checkout, as `python -m bench.compare --help`."""
