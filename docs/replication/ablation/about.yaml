question: Which declarations lead to the hierarchical rule?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- questions-only
- center-embedded
- right-branching
