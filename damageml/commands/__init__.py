"""The function behind each command, one a module."""
