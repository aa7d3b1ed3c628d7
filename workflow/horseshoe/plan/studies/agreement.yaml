# Ahuja et al. (2024) compare all 120 templates with 12. Here `data.diversity` thins only the 60
# center-embedded ones, to the same tenth.
question: Does a language model make the verb agree with its subject, and does that take diverse data?
data: {task: agreement}
grid:
  data.diversity: [6, null]
figures: [accuracy_by_set]
claims:
  - claim: With every template, the median run is hierarchical
    paper: about 100%
    of: [diversity-all]
    above: 0.95
  - claim: Fewer templates lower OOD accuracy
    paper: about 50% with 12 templates
    statistic: mean
    of: [diversity-all]
    minus: [diversity-6]
    above: 0
