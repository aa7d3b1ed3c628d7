question: Does one subtype of center embedding help tense inflection more?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood-right-branching
stability_from: 0
highlighted:
- object-type-10
- object-type-50
- object-type-90
