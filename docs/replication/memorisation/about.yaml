score: first-word
focus: ood
highlighted:
- diversity-1
- diversity-5
