question: Does the training objective decide which rule is learned?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- language-model
- target-only
- prefix
- seq2seq
- classify
