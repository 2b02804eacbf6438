"""Side-by-side measurements. `scripts/benchmark` runs them."""
