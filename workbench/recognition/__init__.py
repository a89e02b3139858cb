"""Putting a model to work: transcribing, aligning, searching, streaming and exporting."""
