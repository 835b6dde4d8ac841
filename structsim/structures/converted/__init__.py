"""A model that `structsim convert` wrote, as a structure."""
