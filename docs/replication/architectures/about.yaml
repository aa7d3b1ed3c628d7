score: first-word
focus: ood
highlighted:
- transformer
- gru
- lstm
