question: With few templates, does the rule reach only trees like those in training?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- diversity-1
- diversity-5
