score: first-word
focus: ood-right-branching
stability_from: 0
highlighted:
- prepositional-4.5
- prepositional-18
- prepositional-45
- prepositional-72
- prepositional-85.5
