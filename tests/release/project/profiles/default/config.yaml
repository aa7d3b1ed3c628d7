# Snakemake applies this profile by itself, also beside --profile.

# Names hold hashes of settings and code, so no other trigger has anything to add.
rerun-triggers: [mtime]
# One failed seed must not stop the others, and a killed job is simply run again.
keep-going: true
rerun-incomplete: true
scheduler: greedy
quiet: [rules, host]
