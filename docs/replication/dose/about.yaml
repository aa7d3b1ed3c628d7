score: first-word
focus: ood
stability_from: 0
highlighted:
- disambiguating-0
- disambiguating-10
- disambiguating-100
- disambiguating-1000
- disambiguating-10000
