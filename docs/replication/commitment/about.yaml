score: first-word
focus: ood
highlighted:
- commitment
