question: Does a language model close distant brackets in strings of a shape that
  it has not seen?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- dyck
