score: first-word
focus: ood
highlighted:
- disambiguating-0
- disambiguating-10
- disambiguating-100
- disambiguating-1000
- disambiguating-10000
