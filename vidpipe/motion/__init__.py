"""Motion algorithms: arrays in, arrays out."""
