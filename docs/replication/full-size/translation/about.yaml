question: Can an encoder-decoder translate as the grammar does?
model: depth 1, width 512, label smoothing 0.1; trained on Intel(R) Xeon(R) Processor
  @ 2.80GHz
score: valid
focus: validation
stability_from: 0.16666666666666666
highlighted:
- 1-layer
