# --- Your site: edit this block and gpu.yaml, and nothing else. ----------------------------------
default-resources:
  # slurm_account: my-lab
  slurm_partition: cpu
# -------------------------------------------------------------------------------------------------

executor: slurm
jobs: 200 # queued or running at once
cores: 200 # without this, the login node's cores would cap the threads
local-cores: 2 # grammars, tables and figures run on the login node
retries: 3 # each retry resumes, and asks for more time and memory
slurm-requeue: true # a pre-empted job resumes too, and uses up no retry
slurm-status-command: squeue # sacct hangs without accounting, and after scancel with it
latency-wait: 60
keep-going: true
rerun-incomplete: true
