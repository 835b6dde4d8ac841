"""Fitting a study's model to measured modes. `calibrate.calibrate` is the way in."""
