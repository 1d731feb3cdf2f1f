"""The workers, which compute, each on one device. They write savefiles, but no file that other programs share."""
