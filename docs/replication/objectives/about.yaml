score: first-word
focus: ood
highlighted:
- language-model
- target-only
- prefix
- seq2seq
- classify
