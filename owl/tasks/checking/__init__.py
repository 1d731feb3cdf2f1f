"""What keeps a long computation right: checks, checkpoints, and recovery after a failed check."""
