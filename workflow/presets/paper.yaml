# Both papers at full size, on GPUs. `horseshoe estimate --configfile` this file gives the cost.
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
seeds: 50
data: {train_rows: 100000, validation_rows: 1000, ood_rows: 10000}
model:
  layers: 6
  width: 512
  heads: 8
  feed_forward: 2048
  dropout: 0.1
  inner_dropout: null
  positions: sinusoidal
  position_scale: 1
training:
  steps: 300000
  batch_size: 8
  learning_rate: 1e-4
  warmup_steps: 10000
  schedule: linear
  epsilon: 1e-7
  weight_decay: 0
  label_smoothing: 0
  clip: 1
  device: cuda
  seeds_per_job: 10
evaluation: {every: 2000, validation_rows: null, ood_rows: null}

define:
  composition:
    grid: {data.shares.decl/right-branching: [0, 10, 50, 95, 99]}
  question-subtypes: {seeds: 30}
  tense-composition: {model: {layers: 4}}
  tense-subtypes: {model: {layers: 4}, seeds: 30}
  past-copying: {model: {layers: 4}}
  commitment: {seeds: 10, forks: {steps: [20000, 100000, 200000, 280000]}}
  rescue: {seeds: 10, forks: {steps: [20000, 150000, 280000]}}
  sources: {seeds: 20}
  ladder: {seeds: 10}
  # Neighbouring work needs fewer seeds: Ahuja et al. trained five.
  objectives: {seeds: 20}
  architectures:
    seeds: 20
    conditions:
      - {name: transformer, model: {type: transformer}}
      - {name: gru, model: {type: gru, layers: 2}, training: {learning_rate: 0.001}}
      - {name: lstm, model: {type: lstm, layers: 2}, training: {learning_rate: 0.001}}
  depth: {seeds: 20, model: {norm: post}}
  dose: {seeds: 20}
  german-question: {seeds: 20}
  agreement: {seeds: 20}
  dyck: {seeds: 20}

  brackets: {seeds: 15}
  translation:
    seeds: 6
    pairs: {train_rows: 107000, validation_rows: 40000, test_rows: 60000}
    model: {width: 512, heads: 8, feed_forward: null, dropout: 0.3, init: fairseq}
    training: {epochs: 20, batch_tokens: 4096, learning_rate: 1e-3, warmup_steps: 4000, seeds_per_job: 1}
    evaluation: {validation_rows: 1000, beams: 5}
    conditions:
      - {name: 1-layer, model: {layers: 1}}
      - {name: 3-layer, model: {layers: 3}}
      - {name: 6-layer, model: {layers: 6}}
      - {name: 6-layer-v1, model: {layers: 6, width: 208}}
      - {name: 6-layer-v2, model: {layers: 6, width: 360}}

  acceptor:
    seeds: 1
    pairs: {train_rows: 224000, validation_rows: 88000, test_rows: 88000, near_miss_rows: 17200}
    # The paper does not say where layer norm goes. With post-norm, its 5-layer model stalls at
    # chance. Its least size, 275K, is that of two of PyTorch's own encoder layers at width 32.
    model: {feed_forward: 2048, dropout: 0.1, positions: sinusoidal, norm: pre, init: pytorch}
    training: {batch_size: 256, learning_rate: 1e-3, warmup_steps: 0, seeds_per_job: 1}
    evaluation: {validation_rows: 10000, ood_rows: 2000}
    grid:
      model.width: [32, 64, 128, 256, 384, 512]
      model.heads: [8, 16, 32]
      model.layers: [1, 2, 3, 5]
      training.epochs: [1, 3, 5, 8, 12, 20]
    highlight: # Table 4, and the poor model of Table 2
      - "*_width-256_heads-16_layers-3_epochs-12"
      - "*_width-128_heads-16_layers-5_epochs-12"
      - "*_width-384_heads-16_layers-3_epochs-12"
      - "*_width-256_heads-16_layers-3_epochs-20"
      - "*_width-64_heads-16_layers-3_epochs-5"
    highlight_seeds: 6
