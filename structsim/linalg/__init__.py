"""Sparse linear algebra: factors, orders of elimination and Lanczos vectors."""
