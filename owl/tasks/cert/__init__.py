"""Certification, the squarings with which PrimeNet checks another user's proof."""
