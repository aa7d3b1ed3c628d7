score: first-word
focus: ood-right-branching
highlighted:
- object-type-10
- object-type-50
- object-type-90
