# "Can Transformers Learn SCFGs?", Table 1 and Figures 1 to 4, at a size that suits a CPU.
question: Can an encoder-decoder translate as the grammar does?
kind: translator
pairs: {grammar: G, negatives: none, train_rows: 30000, validation_rows: 500, test_rows: 2000}
model: {width: 64, heads: 8, feed_forward: null, dropout: 0.1, inner_dropout: 0, positions: sinusoidal, position_scale: 1}
training:
  epochs: 10
  batch_tokens: 512
  learning_rate: 0.002
  warmup_steps: 500
  schedule: inverse-sqrt
  label_smoothing: 0.1
  weight_decay: 0
  epsilon: 1.0e-8
  clip: null
evaluation: {every: null, validation_rows: 300}
conditions:
  - {name: 1-layer, model: {layers: 1}}
  - {name: 3-layer, model: {layers: 3}}
  - {name: 6-layer, model: {layers: 6}}
  # About as many parameters as the 1-layer and the 3-layer model.
  - {name: 6-layer-v1, model: {layers: 6, width: 24}}
  - {name: 6-layer-v2, model: {layers: 6, width: 48}}
labels: {1-layer: 1 layer, 3-layer: 3 layers, 6-layer: 6 layers, 6-layer-v1: "6 layers, narrowest", 6-layer-v2: "6 layers, narrow"}
sources: ["Anonymous, Can Transformers Learn SCFGs?"]
claims:
  - &valid
    claim: Most translations are valid
    paper: 73.3% with 3 layers
    measure: valid
    eval_set: test
    of: [3-layer]
    above: 0.5
  - {<<: *valid, claim: Three layers beat one, paper: 73.3% against 63.6%, minus: [1-layer], above: 0}
  - {<<: *valid, claim: Three layers beat six, paper: 73.3% against 39.6%, minus: [6-layer], above: 0}
  - <<: *valid
    claim: Narrow six-layer models beat the wide one
    paper: 59.9% and 52.9% against 39.6%
    of: [6-layer-v1, 6-layer-v2]
    minus: [6-layer]
    above: 0
  - <<: *valid
    claim: Most valid translations are not the gold one
    paper: 55.6% to 72.4%
    measure: valid_not_gold
    of: ["*"]
  - <<: *valid
    claim: Outputs keep the right length
    paper: relatively stable
    measure: right_length
    of: ["*"]
    above: 0.9
  - <<: *valid
    claim: Validity falls with length
    paper: falls
    measure: length_correlation
    of: ["*"]
    above: null
    below: 0
