question: How does the mix of declarations decide the rule, and its stability?
model: depth 4, width 64, label smoothing 0.1; trained on AMD EPYC
score: first-word
focus: ood
stability_from: 0.16666666666666666
highlighted:
- right-branching-0
- right-branching-10
- right-branching-50
- right-branching-95
- right-branching-99
