# Qin et al., Figures 3 (right) and 12.
question: How does the mix of sentences decide the rule for tense inflection?
data:
  task: tense
  shares: {PRESENT: 100, PRESENT/plain: 10} # as in the authors' code
grid: # 5, 20, 50, 80 and 95% of the other rows
  data.shares.PRESENT/prepositional: [4.5, 18, 45, 72, 85.5]
focus: ood-right-branching
figures: [accuracy_by_set, horseshoe_by_set]
claims:
  - claim: Center-embedded OOD is hierarchical in every mix
    paper: regardless of the mix
    eval_set: ood-center-embedded
    each: true
    above: 0.75
  - claim: Right-branching OOD needs center embedding
    paper: low without it, hierarchical with it
    statistic: mean
    of: [prepositional-4.5, prepositional-18]
    minus: [prepositional-72, prepositional-85.5]
    above: 0
  - claim: The less stable a run, the nearer 50% it ends (the horseshoe)
    paper: a horseshoe
    statistic: correlation
    measure: total_variation
    against: distance_from_half
    below: 0
