"""Detectors: scikit-learn estimators on arrays shaped (example, channel, time)."""
