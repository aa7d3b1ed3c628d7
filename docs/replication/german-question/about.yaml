score: first-word
focus: ood
highlighted:
- published-mix
- without-center-embedding
