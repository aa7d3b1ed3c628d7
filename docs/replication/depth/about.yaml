score: first-word
focus: ood
stability_from: 0
highlighted:
- layers-2
- layers-4
- layers-6
- layers-8
- layers-10
