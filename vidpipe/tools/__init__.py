"""Features that combine building and loading."""
