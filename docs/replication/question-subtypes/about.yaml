question: Do both subtypes of center embedding lead to hierarchical questions?
model: depth 4, width 64, label smoothing 0.1; trained on AMD EPYC
score: first-word
focus: ood
stability_from: 0.16666666666666666
highlighted:
- object-type-10
- object-type-50
- object-type-90
