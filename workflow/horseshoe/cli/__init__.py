"""The horseshoe command."""
