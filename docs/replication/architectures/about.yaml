question: Is the hierarchical rule particular to the Transformer?
model: depth 2 to 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- transformer
- gru
- lstm
