"""The solver for any laws: tangent Newton iteration, one run at a time. `analysis.Analysis` is its state."""
