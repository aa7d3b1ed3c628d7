"""From a config to the datasets, runs and jobs that it asks for. Nothing here imports torch.

In the order of the work:

- `command_line` and `config` read the config files and `--config` into one typed `Config`.
- `conditions` expands each study's definition into conditions. `studies/` has the built-in ones.
- `checks` and `forks` refuse settings that cannot work, and `survey` looks into users' data files.
- `plan` assembles the studies. `experiments` makes a spec (`specs`) for each grammar, dataset and
  experiment, and finds each run's folder. `identity/` computes the hashes in its name.
- `jobs` groups the seeds into jobs, and finds by their `stamps` which results are out of date.
- `saved` writes all this to the file that the jobs read.
- `costs`, `status` and `notices` tell the user what a plan will take and how far it has come.
"""
