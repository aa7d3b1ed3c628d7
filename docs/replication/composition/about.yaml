score: first-word
focus: ood
stability_from: 0
highlighted:
- right-branching-0
- right-branching-1
- right-branching-10
- right-branching-50
- right-branching-99
- right-branching-100
