"""Artificial ground motions that resemble a parent record."""
