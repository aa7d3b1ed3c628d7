score: label
focus: test
stability_from: 0
highlighted:
- G-random_layers-3_width-128
- G-G6_layers-3_width-128
- G14-random_layers-3_width-128
