"""English encoders behind one interface, and the head that replaces their output layer."""
