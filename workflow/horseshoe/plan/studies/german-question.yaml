# Ahuja et al. (2024) trained on the published mix. The ablation is that of Qin et al. for English.
question: Does a language model front the main auxiliary in German, and what teaches it to?
data: {task: german-question}
conditions:
  - {name: published-mix}
  - {name: without-center-embedding, data: {drop: [decl/center-embedded]}}
figures: [accuracy_by_set, breakdown, outputs]
claims:
  - claim: On the published mix, the median run is mostly hierarchical
    paper: higher than the 76% of English questions
    of: [published-mix]
    above: 0.75
  - claim: Center-embedded declarations raise OOD accuracy
    statistic: mean
    of: [published-mix]
    minus: [without-center-embedding]
    above: 0
