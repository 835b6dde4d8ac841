"""The kernels of the tangent Newton solver. docs/newton-method.md describes the method."""
