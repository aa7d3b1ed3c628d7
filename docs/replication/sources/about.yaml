question: How much of the spread comes from the initial weights, the batch order and
  dropout?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- all
- weights
- order
- dropout
