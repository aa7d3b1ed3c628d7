score: minimal-pair
focus: ood
highlighted:
- diversity-6
- diversity-all
