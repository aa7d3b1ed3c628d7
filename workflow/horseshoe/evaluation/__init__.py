"""From stored weights and held-out rows to predictions."""
