# Snakemake applies this profile by itself, also beside --profile.

# One failed seed must not stop the others, and a killed job is simply run again.
keep-going: true
rerun-incomplete: true
scheduler: greedy
# Horseshoe shows the progress instead. For Snakemake's own account of each job: --quiet host
logger: horseshoe
quiet: [rules, progress]
