"""What a dataset of earthquakes says of its structure: fragility, and the response against height."""
