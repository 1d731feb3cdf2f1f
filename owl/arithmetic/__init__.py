"""The interfaces through which tasks compute, and their versions in gmpy2."""
