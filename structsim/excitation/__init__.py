"""What shakes a structure."""
