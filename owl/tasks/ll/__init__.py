"""The Lucas-Lehmer test."""
