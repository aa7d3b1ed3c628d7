question: Does the hierarchical rule need a Transformer that is neither shallow nor
  deep?
model: depth 2 to 10, width 64, label smoothing 0.1; trained on AMD EPYC
score: first-word
focus: ood
stability_from: 0.16666666666666666
highlighted:
- layers-2
- layers-4
- layers-6
- layers-8
- layers-10
