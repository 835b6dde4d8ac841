"""The stacking paper's ensemble."""
