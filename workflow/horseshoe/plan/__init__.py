"""From a config to the datasets, runs and jobs that it asks for."""
