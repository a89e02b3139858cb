"""The dashboard, and Weights & Biases."""
