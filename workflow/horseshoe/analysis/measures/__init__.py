"""From one run's curves and predictions to its columns in the table `runs`."""
