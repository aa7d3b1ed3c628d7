score: first-word
focus: ood
highlighted:
- layers-2
- layers-4
- layers-6
- layers-8
- layers-10
