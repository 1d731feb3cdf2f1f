"""The `owl` command: its flags, and the commands that do no work from the queue."""
