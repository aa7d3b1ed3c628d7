score: first-word
focus: ood
stability_from: 0
highlighted:
- all
- weights
- order
- dropout
