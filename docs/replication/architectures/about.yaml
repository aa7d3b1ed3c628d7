question: Is the hierarchical rule particular to the Transformer?
model: depth 2 to 4, width 64 to 128, label smoothing 0.1; trained on AMD EPYC
score: first-word
focus: ood
stability_from: 0.16666666666666666
highlighted:
- transformer
- gru
- lstm
