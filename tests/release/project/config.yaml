studies: [own, translate, accept]
seeds: 2
data: {task: passive.yaml, train_rows: 200, validation_rows: 10, ood_rows: 20}
pairs:
  {train_rows: 100, validation_rows: 10, test_rows: 10, train_lengths: [2, 5], test_lengths: [4, 6]}
model: {layers: 1, width: 8, heads: 2, feed_forward: 16}
training: {steps: 300, warmup_steps: 10, learning_rate: 1e-2, seeds_per_job: 2}
evaluation: {every: 100}
define:
  own:
    data: {files: {ood: ood.tsv}}
    training: {keep_steps: [100]}
  translate: {kind: translator, seeds: 1}
  accept: {kind: acceptor, seeds: 1, pairs: {negatives: random, near_miss_rows: 4}}
  cut:
    seeds: 1
    data: {task: question}
    training: {steps: 40, precision: float64, checkpoint_minutes: 0}
    evaluation: {every: 10}
