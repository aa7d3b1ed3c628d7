# Ahuja et al. 2024, "Learning syntax without planting trees" (arXiv 2404.16367).
question: Does the training objective decide which rule is learned?
sources: ["Ahuja et al. 2024, Learning syntax without planting trees, arXiv 2404.16367"]
conditions:
  - {name: language-model, training: {objective: language-model}}
  - {name: target-only, training: {objective: target-only}} # their prefix model, as released
  - {name: prefix, training: {objective: prefix}}
  - {name: seq2seq, training: {objective: seq2seq}}
  - {name: classify, training: {objective: classify}}
labels:
  language-model: language model
  target-only: target only
  prefix: prefix model
  seq2seq: sequence to sequence
  classify: classification
figures: [accuracy_by_set]
claims:
  - claim: The language model prefers the hierarchical rule
    paper: about 76% on questions
    statistic: mean
    of: [language-model]
    above: 0.5
  - claim: No other objective does
    paper: only the language model is hierarchical
    statistic: mean
    of: [target-only, prefix, seq2seq, classify]
    each: true
    below: 0.5
  - claim: The language model does better than the other objectives
    paper: only the language model is hierarchical
    statistic: mean
    of: [language-model]
    minus: [target-only, prefix, seq2seq, classify]
    above: 0
