"""A study in the form that a dataset stores, and the way back. docs/dataset.md describes the form."""
