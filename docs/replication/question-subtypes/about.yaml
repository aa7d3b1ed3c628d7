score: first-word
focus: ood
highlighted:
- object-type-10
- object-type-50
- object-type-90
