question: How many counterexamples does it take to teach the hierarchical rule?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- disambiguating-0
- disambiguating-10
- disambiguating-100
- disambiguating-1000
- disambiguating-10000
