"""The nonlinear path of the Newmark solver. docs/nonlinear-method.md explains it."""
