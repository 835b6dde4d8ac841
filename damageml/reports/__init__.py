"""The pages that describe a training or a verdict."""
