score: first-word
focus: ood
stability_from: 0
highlighted:
- with-past
- without-past
