score: valid
focus: validation
stability_from: 0
highlighted:
- 1-layer
- 3-layer
- 6-layer
- 6-layer-v1
- 6-layer-v2
