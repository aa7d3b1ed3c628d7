score: first-word
focus: ood-right-branching
stability_from: 0
highlighted:
- object-type-10
- object-type-50
- object-type-90
