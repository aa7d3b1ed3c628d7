# Every study on a CPU, with the language model of config.yaml: see docs/replication.md.
# `horseshoe estimate --configfile` this file gives each one's cost on your machine.
studies:
  - original
  - ablation
  - composition
  - diversity
  - memorisation
  - question-subtypes
  - tense-composition
  - tense-subtypes
  - past-copying
  - translation
  - acceptor
  - objectives
  - architectures
  - depth
  - dose
  - german-question
  - agreement
  - dyck
  - commitment
  - rescue
  - sources
  - ladder
  - brackets

# Seed counts come from the spread of the tuning runs. A median's test gains most at 8, 13, 16, 18
# and 23 seeds, and a share can be shown to be under 10% only from 29 runs.
# The plan for `horseshoe settle` is a --max-seeds of 48 for question-subtypes, ablation and memorisation.
seeds: 13

define:
  original: {seeds: 30}
  ablation: {seeds: 16}
  composition:
    seeds: 23
    grid: {data.shares.decl/right-branching: [0, 10, 50, 95, 99]}
  diversity: {seeds: 10}
  memorisation: {seeds: 30}
  ladder: {seeds: 8, evaluation: {every: 200}}
  tense-composition: {seeds: 18}
  tense-subtypes: {seeds: 30}
  past-copying: {seeds: 16}
  brackets: {seeds: 3, training: {steps: 30000}, evaluation: {every: 1000}}
  translation: {seeds: 6, training: {seeds_per_job: 1}}
  acceptor: # on the paper's number of pairs
    seeds: 2
    pairs: {train_rows: 224000}
    model: {heads: 16}
    training: {epochs: 2, batch_size: 128, warmup_steps: 300, seeds_per_job: 1}
    grid: {model.layers: [1, 3], model.width: [32, 64, 128]}
    highlight: ["*_layers-3_width-128"] # the largest
    highlight_seeds: 6
  depth: {seeds: 8}
  architectures: {seeds: 6}
  dyck: {seeds: 8}
  rescue: {seeds: 8}
  sources: {seeds: 16}
