score: label
focus: test
highlighted:
- G-random_layers-3_width-128
- G-G6_layers-3_width-128
- G14-random_layers-3_width-128
