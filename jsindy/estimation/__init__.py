"""What the samples say of the noise, the path and the evidence for each term."""
