"""Files that survive kills, power cuts and other writers, whatever they hold."""
