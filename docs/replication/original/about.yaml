edition: 1
score: first-word
focus: ood
highlighted:
- original
