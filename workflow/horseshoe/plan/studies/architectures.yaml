# Ahuja et al. 2024 (arXiv 2404.16367) train a 2-layer GRU as a language model, as the `paper` preset
# does. The LSTM is set up in the same way; no published result stands behind its claim.
question: Is the hierarchical rule particular to the Transformer?
sources: ["Ahuja et al. 2024, Learning syntax without planting trees, arXiv 2404.16367"]
conditions:
  - {name: transformer, model: {type: transformer}}
  # At width 64, these two often do not learn the task.
  - {name: gru, model: {type: gru, layers: 2, width: 128}, training: {learning_rate: 0.004}}
  - {name: lstm, model: {type: lstm, layers: 2, width: 128}, training: {learning_rate: 0.004}}
labels: {transformer: Transformer, gru: GRU, lstm: LSTM}
figures: [accuracy_by_set]
claims:
  - claim: A Transformer language model prefers the hierarchical rule
    paper: about 76% on questions
    statistic: mean
    of: [transformer]
    above: 0.5
  - claim: So does a GRU
    paper: hierarchical as a language model
    statistic: mean
    of: [gru]
    above: 0.5
  - claim: So does an LSTM
    statistic: mean
    of: [lstm]
    above: 0.5
