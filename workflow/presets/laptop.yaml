# Every study on a CPU, with the language model of config.yaml: see docs/replication.md.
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
seeds: 10

define:
  composition:
    seeds: 16
    grid: {data.shares.decl/right-branching: [0, 1, 10, 50, 99, 100]}
  translation: {seeds: 6, training: {seeds_per_job: 1}}
  acceptor:
    seeds: 6
    training: {seeds_per_job: 1}
    highlight: ["*_layers-3_width-64"] # the largest
