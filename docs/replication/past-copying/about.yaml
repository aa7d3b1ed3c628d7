question: Does tense inflection need the copying task?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- with-past
- without-past
