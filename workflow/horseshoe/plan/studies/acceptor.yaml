# "Can Transformers Learn SCFGs?", Tables 2 to 4 and Figures 5 to 12, at a size that suits a CPU.
question: Can an encoder tell the grammar's pairs from others, at lengths that it never saw?
kind: acceptor
pairs:
  train_rows: 60000
  validation_rows: 2000
  test_rows: 3440
  test_lengths: [15, 100]
  near_miss_rows: 1720
model: {heads: 8, feed_forward: null, dropout: 0.1, inner_dropout: null, positions: sinusoidal, position_scale: 1}
training:
  epochs: 4
  batch_size: 64
  learning_rate: 0.001
  warmup_steps: 0
  schedule: cosine
  weight_decay: 0
  label_smoothing: 0
  epsilon: 1.0e-8
evaluation: {every: null, validation_rows: 1000, ood_rows: 400}
conditions:
  - {name: G-random, pairs: {grammar: G, negatives: random}}
  - {name: G-G6, pairs: {grammar: G, negatives: G6}}
  - {name: G14-random, pairs: {grammar: G14, negatives: random}}
grid:
  model.layers: [1, 3]
  model.width: [32, 64]
labels: {G-random: G against random, G-G6: G against G6, G14-random: G14 against random, near-miss: "near misses, long", near-miss-short: "near misses, short"}
sources: ["Anonymous, Can Transformers Learn SCFGs?"]
claims:
  - &accuracy
    claim: An acceptor tells long pairs of G from random ones
    paper: 84.7% to 95.4%
    measure: full_accuracy
    of: [G-random*]
    above: 0.8
  - {<<: *accuracy, claim: An acceptor tells long pairs of G from those of G6, paper: 81.8% to 96.7%, of: [G-G6*]}
  - <<: *accuracy
    claim: G14 is harder than G
    paper: 53.1% to 71.1% against 84.7% to 95.4%
    minus: [G14-random*]
    above: 0
  - <<: *accuracy
    claim: On G, accuracy holds to 2.5 times the training length
    paper: breaks at 40 to over 70
    measure: breaking_length
    of: [G-random*, G-G6*]
    each: true
    above: 35
  - <<: *accuracy
    claim: The acceptor beats the count check
    paper: not asked
    measure: over_count_check
    of: ["*"]
    each: true
    above: 0
  - &near
    <<: *accuracy
    claim: The acceptor tells near misses from positives at training lengths
    paper: not asked
    eval_set: near-miss-short
    of: ["*"]
    each: true
    above: 0.55
  - {<<: *near, claim: The acceptor tells near misses from positives at test lengths, eval_set: near-miss}
