"""Which results a version of the code gives, so that an upgrade keeps finished runs."""
