score: first-word
focus: ood
stability_from: 0
highlighted:
- steps-15000_right-branching-0
- steps-15000_right-branching-99
- steps-30000_right-branching-0
- steps-30000_right-branching-99
- steps-300000_right-branching-0
- steps-300000_right-branching-99
