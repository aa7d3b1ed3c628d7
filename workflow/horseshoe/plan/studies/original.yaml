# Qin et al., Figures 7 (left), 13 and 14.
question: How does training go on the published question data?
figures: [breakdown, examples, dynamics]
claims:
  - claim: Validation accuracy is stable
    paper: stable and consistent across seeds
    statistic: mean
    measure: late_variation
    eval_set: validation
    below: 0.01
  - claim: OOD accuracy first falls to 0
    paper: all runs reach 0%
    measure: lowest_accuracy
    below: 0.05
  - claim: OOD accuracy then swings
    paper: massive swings in many runs
    statistic: mean
    measure: late_variation
    above: 0.01
  - claim: Final OOD accuracy differs by seed
    paper: large inconsistency
    statistic: spread
    above: 0.1
