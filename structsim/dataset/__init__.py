"""The HDF5 dataset: one format, one writer and one reader."""
