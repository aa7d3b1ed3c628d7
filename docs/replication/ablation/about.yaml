score: first-word
focus: ood
highlighted:
- questions-only
- center-embedded
- right-branching
