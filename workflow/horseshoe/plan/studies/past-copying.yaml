# Qin et al., Figures 7 (right) and 11.
question: Does tense inflection need the copying task?
data: {task: tense}
conditions:
  - {name: with-past}
  - {name: without-past, data: {drop: [PAST]}}
figures: [accuracy_by_set, breakdown]
claims:
  - &no-difference
    claim: Copying makes no difference on right-branching sentences
    paper: the same
    statistic: mean
    eval_set: ood-right-branching
    of: [with-past]
    minus: [without-past]
    above: -0.1
    below: 0.1
  - <<: *no-difference
    claim: Copying makes no difference on center-embedded sentences
    eval_set: ood-center-embedded
