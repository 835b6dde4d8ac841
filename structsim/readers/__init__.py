"""Other people's files: columns, units, clocks, and one module a format."""
