"""Loads that act slowly: static forces, and pushovers."""
