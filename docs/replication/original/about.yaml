question: How does training go on the original mix of data?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- original
