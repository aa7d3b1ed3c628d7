score: minimal-pair
focus: ood
stability_from: 0
highlighted:
- diversity-6
- diversity-all
