edition: 1
score: first-word
focus: ood-right-branching
highlighted:
- right-branching-1
- right-branching-10
- right-branching-50
- right-branching-90
- right-branching-99
withdrawn:
- right-branching-99
