"""The kernels of the nonlinear solver. docs/nonlinear-method.md explains the method and its symbols."""
