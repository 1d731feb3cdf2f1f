"""Runs `-tf LO-HI` and `-pm1 LO-HI`: one task, which goes to all the workers in batches of exponents."""
