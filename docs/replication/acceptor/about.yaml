edition: null
score: label
focus: test
highlighted:
- G-random_layers-3_width-64
- G-G6_layers-3_width-64
- G14-random_layers-3_width-64
