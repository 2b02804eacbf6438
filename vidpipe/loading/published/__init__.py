"""The sampling rules of other codebases, quirks included, in their order of arithmetic."""
