"""Measured files: reading them as loggers and spreadsheets save them, and importing them."""
