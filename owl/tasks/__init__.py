"""The number theory. A task computes on an engine and reports events; it never prints."""
