score: first-word
focus: ood
highlighted:
- with-past
- without-past
