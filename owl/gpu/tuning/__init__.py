"""Finding the fastest plan for a card and a size, and keeping it."""
