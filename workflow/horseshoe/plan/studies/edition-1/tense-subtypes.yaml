# Qin et al., Figure 9.
question: Does one subtype of center embedding help tense inflection more?
data:
  task: tense
  shares: {PRESENT: 100, PRESENT/right-branching: 1}
grid:
  data.shares.PRESENT/center-embedded/object-type: [10, 50, 90]
focus: ood-right-branching
figures: [accuracy_by_set]
claims:
  - claim: Subject-type data helps more, on right-branching sentences
    paper: accuracy rises with its share
    statistic: mean
    eval_set: ood-right-branching
    of: [object-type-10]
    minus: [object-type-90]
    above: 0
  - claim: Subject-type data helps more, on subject-type sentences
    paper: accuracy rises with its share
    statistic: mean
    eval_set: ood-subject-type
    of: [object-type-10]
    minus: [object-type-90]
    above: 0
  - claim: Subject-type data helps more, on object-type sentences
    paper: accuracy rises with its share
    statistic: mean
    eval_set: ood-object-type
    of: [object-type-10]
    minus: [object-type-90]
    above: 0
