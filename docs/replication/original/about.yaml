score: first-word
focus: ood
highlighted:
- original
