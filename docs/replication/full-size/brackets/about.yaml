question: Does a small GPT-2 learn that brackets nest, or only that their counts are
  equal?
model: depth 1 to 3, width 64, label smoothing 0; trained on AMD EPYC
score: first-word
focus: ood
stability_from: 0.16666666666666666
highlighted:
- layers-1_heads-2_weight_decay-0
- layers-1_heads-2_weight_decay-0.001
- layers-1_heads-2_weight_decay-0.01
- layers-1_heads-4_weight_decay-0
- layers-1_heads-4_weight_decay-0.001
- layers-1_heads-4_weight_decay-0.01
- layers-2_heads-2_weight_decay-0
- layers-2_heads-2_weight_decay-0.001
- layers-2_heads-2_weight_decay-0.01
- layers-2_heads-4_weight_decay-0
- layers-2_heads-4_weight_decay-0.001
- layers-2_heads-4_weight_decay-0.01
- layers-3_heads-2_weight_decay-0
- layers-3_heads-2_weight_decay-0.001
- layers-3_heads-2_weight_decay-0.01
- layers-3_heads-4_weight_decay-0
- layers-3_heads-4_weight_decay-0.001
- layers-3_heads-4_weight_decay-0.01
