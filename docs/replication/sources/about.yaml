score: first-word
focus: ood
highlighted:
- all
- weights
- order
- dropout
