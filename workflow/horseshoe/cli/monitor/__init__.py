"""The work behind `horseshoe status --watch` and `horseshoe clean`."""
