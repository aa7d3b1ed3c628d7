# A preset from workflow/presets is laid over this file. The manual is in docs/ of horseshoe's
# repository, and config.md there has every key.

studies: [composition] # built-in names (studies.md), or your own under `define`
seeds: 5 # a count, or a list such as [0, 1, 7]

define:
  composition: # percent of right-branching declarations, as in the paper
    grid: {data.shares.decl/right-branching: [0, 10, 50, 95, 99]}

# The model and its training were tuned to resemble the paper's runs: see replication.md.
model: # 137K parameters; the paper's has 18.9M
  layers: 4
  width: 64
  heads: 8
  feed_forward: 128
  dropout: 0.1
  inner_dropout: 0 # inside attention and the feed-forward layer; the paper has 0.1

training:
  steps: 15000
  batch_size: 8
  learning_rate: 2e-3
  warmup_steps: 3000
  label_smoothing: 0.1 # the paper has none
  seeds_per_job: 2 # on a GPU, the grouping changes the rounding

evaluation: # along the way; final predictions cover the whole sets
  every: 250
  validation_rows: 200
  ood_rows: 500
