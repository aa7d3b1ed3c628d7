score: first-word
focus: ood
stability_from: 0
highlighted:
- language-model
- target-only
- prefix
- seq2seq
- classify
