question: Can an encoder-decoder translate as the grammar does?
model: depth 1 to 6, width 24 to 64, label smoothing 0.1
score: valid
focus: validation
stability_from: 0
highlighted:
- 1-layer
- 3-layer
- 6-layer
- 6-layer-v1
- 6-layer-v2
