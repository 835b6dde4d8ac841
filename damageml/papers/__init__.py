"""The detectors of the Conformer paper and of the stacking paper, and the tables that reproduce them."""
