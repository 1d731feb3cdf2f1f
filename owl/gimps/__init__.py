"""The files that owl shares with other GIMPS programs."""
