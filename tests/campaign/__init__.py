"""Mixed queues, run by the `owl` command under kills and faults, and held to gmpy2. See docs/internals/testing.md."""
