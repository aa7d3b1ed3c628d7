question: Can an encoder tell the grammar's pairs from others, at lengths that it
  never saw?
model: depth 1 to 3, width 32 to 128, label smoothing 0
score: label
focus: test
stability_from: 0
highlighted:
- G-random_layers-3_width-128
- G-G6_layers-3_width-128
- G14-random_layers-3_width-128
