# What `horseshoe record` reruns. Between them these must reach every setting that changes results.

datasets:
  question:
    data: &small {train_rows: 150, validation_rows: 8, ood_rows: 12}
  diversity:
    data: {<<: *small, shares: {decl: 50, decl/right-branching: 10}, diversity: 5, seed: 1}
  tense:
    data: {<<: *small, task: tense, drop: [PAST]}
  passive:
    data: {<<: *small, task: passive}
  published:
    data: &today {train_rows: 150, validation_rows: 8, ood_rows: 12, disambiguating: 3}
  german:
    data: {<<: *today, task: german-question}
  agreement:
    data: {<<: *today, task: agreement}
  dyck:
    data: {task: dyck, train_rows: 20, validation_rows: 4, ood_rows: 4}
  files:
    data: {task: null, score: exact, files: {train: train.tsv, validation: held.tsv, ood: ood.tsv}}
  characters:
    data: {task: null, tokens: characters, files: {train: train.tsv, validation: leaked.tsv, ood: ood.tsv}}
  brackets:
    data: {<<: *small, task: brackets}
  translation:
    pairs: &pairs {train_rows: 60, validation_rows: 6, test_rows: 6, train_lengths: [2, 5], test_lengths: [4, 6]}
  random:
    pairs: {<<: *pairs, negatives: random, near_miss_rows: 4, seed: 1}
  anti-grammar:
    pairs: {<<: *pairs, negatives: G6}

files:
  train.tsv: "a b\tB A\nb c\tC B\nc a\tA C\na\tA\nb\tB\n"
  held.tsv: "b a\tA B\nc\tC\n"
  leaked.tsv: "b a\tA B\na b\tB A\nc\tC\n"
  ood.tsv: "source\ttarget\trival\na b c\tC B A\tB A C\nc b a\tA B C\tB C A\n"

every_run:
  model: {layers: 2, width: 8, heads: 2}
  training: {steps: 6, batch_size: 4, warmup_steps: 2, learning_rate: 0.02, precision: float64}
  evaluation: {every: 3, validation_rows: 6, ood_rows: 9, beams: 2}

runs:
  language-model: {dataset: question, forked: true}
  rotary:
    dataset: tense
    model: {positions: rotary, inner_dropout: 0, feed_forward: 12}
    training: {schedule: cosine, weight_decay: 0.1, clip: null, beta1: 0.8, beta2: 0.9, weights_seed: 1}
  learned:
    dataset: passive
    model: {positions: learned, dropout: 0.3}
    training: {schedule: constant, epsilon: 0.001, order_seed: 1, dropout_seed: 2}
  translator:
    dataset: translation
    model: {position_scale: 0.5}
    training: {objective: seq2seq, epochs: 2, batch_tokens: 100, schedule: inverse-sqrt, label_smoothing: 0.1}
    evaluation: {every: null}
  acceptor:
    dataset: random
    model: {causal: false, positions: alibi}
    training: {objective: classify}
  target-only:
    dataset: question
    model: {norm: pre, positions: none}
    training: {objective: target-only}
  prefix:
    dataset: question
    model: {positions: alibi}
    training: {objective: prefix}
  seq2seq:
    dataset: tense
    model: {norm: pre, init: fairseq}
    training: {objective: seq2seq}
  classify:
    dataset: question
    training: {objective: classify}
  minimal-pair: {dataset: agreement}
  exact:
    dataset: files
    training: {objective: target-only}
  characters: {dataset: characters}
  gpt2:
    dataset: brackets
    model: {type: gpt2}
    # The keys' biases get no gradient, so under a small epsilon the decay would magnify rounding.
    training: {objective: classify, epsilon: 0.001, optimizer_options: {weight_decay: 0.01}}
  gru:
    dataset: question
    model: {type: gru}
  lstm:
    forked: true
    dataset: question
    model: {type: lstm}
    training: {objective: seq2seq, optimizer: SGD, optimizer_options: {momentum: 0.9}}
