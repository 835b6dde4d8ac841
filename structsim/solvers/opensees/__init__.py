"""The OpenSees solver: the same description as M, C and K, run in a child process."""
