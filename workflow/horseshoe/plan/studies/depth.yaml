# Murty et al. 2023, "Grokking of hierarchical structure in vanilla transformers".
question: Does the hierarchical rule need a Transformer that is neither shallow nor deep?
sources: ["Murty et al. 2023, Grokking of hierarchical structure in vanilla transformers"]
model: {norm: pre} # with post-norm, a small model of 8 or 10 layers does not learn the task
grid: {model.layers: [2, 4, 6, 8, 10]}
labels: {model.layers: Layers}
claims:
  - &inverted-u
    claim: Six layers do better than two
    paper: an inverted U in depth, best at 6 layers
    statistic: mean
    of: [layers-6]
    minus: [layers-2]
    above: 0
  - {<<: *inverted-u, claim: Six layers do better than ten, minus: [layers-10]}
