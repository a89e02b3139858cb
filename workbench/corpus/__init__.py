"""Users' recordings and transcripts: reading, splitting, checking and storing them."""
