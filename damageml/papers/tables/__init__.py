"""The two papers' tables, with their figures beside ours."""
