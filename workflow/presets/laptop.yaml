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
seeds: 13

define:
  # Paper 1's questions get a tenth of its steps, and as many evaluations as it has.
  original:
    seeds: 30
    training: &longer {steps: 30000}
    evaluation: &often {every: 200}
  ablation: {seeds: 16, training: *longer, evaluation: *often}
  composition:
    seeds: 23
    training: *longer
    evaluation: *often
    grid: {data.shares.decl/right-branching: [0, 10, 50, 95, 99]}
  diversity: {seeds: 10, training: *longer, evaluation: *often}
  memorisation: {seeds: 30, training: *longer, evaluation: *often}
  question-subtypes: {training: *longer, evaluation: *often}
  ladder: {seeds: 8, evaluation: *often}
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
  dyck: {seeds: 8}
  rescue: {seeds: 8}
  sources: {seeds: 16}
