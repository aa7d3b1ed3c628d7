# Qin et al., Figures 7 (left), 13 and 14.
question: How does training go on the original mix of data?
figures: [breakdown, examples, dynamics, outputs]
sources: ["Qin, Saphra and Alvarez-Melis, Sometimes I am a Tree (arXiv 2412.04619)."]
claims:
  - claim: Validation accuracy is stable
    paper: stable and consistent across seeds
    measure: late_variation
    eval_set: validation
    below: 0.01
  - claim: In hardly any run does OOD accuracy stay above 5% throughout
    paper: all runs reach 0%
    statistic: share
    measure: lowest_accuracy
    over: 0.05
    below: 0.1
  - claim: In the median run, OOD accuracy falls to 0
    paper: all runs reach 0%
    measure: lowest_accuracy
    below: 0.05
  - claim: OOD accuracy then swings
    paper: massive swings in many runs
    measure: late_variation
    above: 0.01
  - claim: Final OOD accuracy differs by seed
    paper: large inconsistency
    statistic: spread
    above: 0.1
