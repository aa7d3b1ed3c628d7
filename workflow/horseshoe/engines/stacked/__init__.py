"""The GPU engine: the seeds of a group on a leading axis, in PyTorch."""
