"""Workers compute, each on one device. They touch no file that is shared: the runner hands out work and records it."""
