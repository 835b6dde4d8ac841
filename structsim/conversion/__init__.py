"""From a user's OpenSeesPy script to a model file. Only this package ever runs the script."""
