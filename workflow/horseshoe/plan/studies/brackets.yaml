# Li et al. 2025, at the published size. The presets `laptop` and `smoke` shrink it.
question: Does a small GPT-2 learn that brackets nest, or only that their counts are equal?
sources: ["Li et al. 2025, Can interpretation predict behavior on unseen data?"]
data: {task: brackets, train_rows: 200000, validation_rows: 1000, ood_rows: 1000}
model: {type: gpt2, width: 64, dropout: 0, inner_dropout: null}
training:
  objective: classify
  steps: 125000
  batch_size: 8
  optimizer: Adam
  learning_rate: 1.0e-4
  warmup_steps: 0
  schedule: constant
  beta1: 0.9
  beta2: 0.999
  epsilon: 1.0e-8
  weight_decay: 0
  clip: null
  label_smoothing: 0
evaluation: {every: 2500, validation_rows: 1000, ood_rows: 1000}
grid:
  model.layers: [1, 2, 3]
  model.heads: [2, 4]
  training.optimizer_options.weight_decay: [0, 0.001, 0.01]
labels:
  hierarchical: Nested
  equal-count: Equal count
  first-symbol: First symbol
  model.layers: Layers
  model.heads: Heads
  training.optimizer_options.weight_decay: Weight decay
claims:
  - claim: With weight decay, one layer learns the equal count
    paper: means of 0% at decays of 0.001 and 0.01
    of: ["layers-1_*_weight_decay-0.0*"]
    below: 0.05
  - claim: With weight decay, two layers do better than one
    paper: means of 77% and 87%, against 0%
    statistic: mean
    of: ["layers-2_*_weight_decay-0.0*"]
    minus: ["layers-1_*_weight_decay-0.0*"]
    above: 0
  - claim: Weight decay helps two layers
    paper: a mean of 87% at 0.01, against 66% without
    statistic: mean
    of: ["layers-2_*_weight_decay-0.01"]
    minus: ["layers-2_*_weight_decay-0"]
    above: 0
  - claim: Weight decay harms three layers
    paper: a mean of 32% at 0.01, against 66% without
    statistic: mean
    of: ["layers-3_*_weight_decay-0.01"]
    minus: ["layers-3_*_weight_decay-0"]
    below: 0
  - claim: The less stable a run, the nearer 50% it ends (the horseshoe)
    paper: not asked
    statistic: correlation
    measure: total_variation
    against: distance_from_half
    below: 0
  - claim: Most stable runs commit to a rule # the first-symbol rule ends near 55%
    paper: not asked
    statistic: share
    measure: committed
    among: stable
    above: 0.5
