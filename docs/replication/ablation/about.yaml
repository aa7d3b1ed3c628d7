score: first-word
focus: ood
stability_from: 0
highlighted:
- questions-only
- center-embedded
- right-branching
