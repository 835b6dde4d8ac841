"""The locator and novelty as saved detectors of format 2 hold them. They judge, but can no longer be trained."""
