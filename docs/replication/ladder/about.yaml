question: Do runs commit more often as training grows to the paper's length?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- steps-15000_right-branching-0
- steps-15000_right-branching-99
- steps-30000_right-branching-0
- steps-30000_right-branching-99
- steps-300000_right-branching-0
- steps-300000_right-branching-99
