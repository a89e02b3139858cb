"""The plan, the data as the loop sees it, the loop, and pseudo-labels."""
