question: Does a language model front the main auxiliary in German, and what teaches
  it to?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- published-mix
- without-center-embedding
