"""Studies: from a file of settings to a dataset."""
