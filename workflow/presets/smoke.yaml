# Every study at toy size: a check that everything runs. Its numbers mean nothing.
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
seeds: 2
data: {train_rows: 2000, validation_rows: 40, ood_rows: 100}
model: {layers: 1, width: 16, heads: 2, feed_forward: 32}
training: {steps: 40, warmup_steps: 5, seeds_per_job: 2}
evaluation: {every: 10, validation_rows: 20, ood_rows: 50}

define:
  composition:
    grid: {data.shares.decl/right-branching: [0, 10, 50, 95, 99]}
  diversity:
    grid: {data.shares.decl/right-branching: [0], data.diversity: [1, 5, null]}
  question-subtypes:
    grid: {data.shares.decl/center-embedded/object-type: [10, 90]}
  tense-composition:
    grid: {data.shares.PRESENT/prepositional: [4.5, 85.5]}
  tense-subtypes:
    grid: {data.shares.PRESENT/center-embedded/object-type: [10, 90]}
  ladder:
    evaluation: {every: 2} # runs of two lengths need five shared evaluations for total variation
    grid: {training.steps: [20, 40], data.shares.decl/right-branching: [0]}
    claims: # the built-in ones name their rungs
      - {claim: Longer training raises OOD accuracy, statistic: mean, of: [steps-40*], minus: [steps-20*], above: 0}
  depth: {grid: {model.layers: [2, 6, 10]}}
  dose: {grid: {data.disambiguating: [0, 100]}}
  commitment:
    forks: {steps: [10, 30], copies: 2}
  rescue:
    forks: {steps: [20], copies: 1}
  brackets:
    data: {train_rows: 400, validation_rows: 40, ood_rows: 100}
    model: {width: 16}
    training: {steps: 40}
    evaluation: {every: 10}
    grid: {model.layers: [1, 2], model.heads: [2], training.optimizer_options.weight_decay: [0.01]}
  translation:
    pairs: {train_rows: 300, validation_rows: 30, test_rows: 60, train_lengths: [2, 8], test_lengths: [2, 8]}
    model: {width: 16, heads: 2}
    training: {epochs: 2, batch_tokens: 128, warmup_steps: 5}
    conditions:
      - {name: 1-layer, model: {layers: 1}}
      - {name: 3-layer, model: {layers: 3}}
  acceptor:
    pairs: {train_rows: 400, validation_rows: 60, test_rows: 60, test_lengths: [15, 20], near_miss_rows: 40}
    model: {heads: 2}
    training: {epochs: 2, batch_size: 32}
    grid: {model.width: [16]}
