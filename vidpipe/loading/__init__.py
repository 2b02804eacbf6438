"""From a store to training samples."""
