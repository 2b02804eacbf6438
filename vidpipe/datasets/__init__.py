"""Adapters, which turn a download into a listing of clips."""
