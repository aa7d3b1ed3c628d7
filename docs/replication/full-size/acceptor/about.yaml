question: Can an encoder tell the grammar's pairs from others, at lengths that it
  never saw?
model: depth 5, width 128, label smoothing 0; trained on AMD EPYC
score: label
focus: test
stability_from: 0.16666666666666666
highlighted:
- G-random_width-128_heads-16_layers-5_epochs-12
- G_variant-random_width-128_heads-16_layers-5_epochs-8
