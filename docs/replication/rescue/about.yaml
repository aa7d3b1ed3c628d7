score: first-word
focus: ood
highlighted:
- rescue
