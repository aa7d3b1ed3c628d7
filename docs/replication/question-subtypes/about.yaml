question: Do both subtypes of center embedding lead to hierarchical questions?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- object-type-10
- object-type-50
- object-type-90
