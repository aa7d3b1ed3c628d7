question: Does a language model make the verb agree with its subject, and does that
  take diverse data?
model: depth 3, width 64, label smoothing 0
score: minimal-pair
focus: ood
stability_from: 0
highlighted:
- diversity-6
- diversity-all
