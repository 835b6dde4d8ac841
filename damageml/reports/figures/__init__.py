"""Each figure of a report, as a function that takes and returns axes."""
