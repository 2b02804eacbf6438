"""Scores in, metrics out."""
