"""The user's own scikit-learn estimators and torch modules, as detectors."""
