question: How does the mix of sentences decide the rule for tense inflection?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood-right-branching
stability_from: 0
highlighted:
- prepositional-4.5
- prepositional-18
- prepositional-45
- prepositional-72
- prepositional-85.5
