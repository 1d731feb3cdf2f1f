"""The checks, checkpoints and error recovery that all kinds of work share."""
