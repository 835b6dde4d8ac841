"""Ready-made structures, and loaders for the user's own. A study's [structure] table calls these by `kind`."""

from structsim.structures.benchmark import asce

__all__ = ["asce"]
