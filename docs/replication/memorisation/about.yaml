score: first-word
focus: ood
stability_from: 0
highlighted:
- diversity-1
- diversity-5
