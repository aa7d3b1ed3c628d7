# Qin et al., Figures 4, 5 and 10. The published numbers are from the 250 runs of Figure 5.
question: How does the mix of declarations decide the rule, and its stability?
data:
  shares: {decl: 50}
grid:
  data.shares.decl/right-branching: [0, 10, 50, 95, 99]
figures: [horseshoe_by_condition, horseshoe_by_set, outputs]
labels: {data.shares.decl/right-branching: Right-branching declarations}
sources: ["Qin, Saphra and Alvarez-Melis, Sometimes I am a Tree (arXiv 2412.04619)."]
claims:
  - claim: Mixtures have higher total variation
    paper: medians of 0.094, 0.098 and 0.115, against 0.034 at 0% and 0.044 at 99%
    measure: total_variation
    of: [right-branching-10, right-branching-50, right-branching-95]
    minus: [right-branching-0, right-branching-99]
    above: 0
  - claim: The less stable a run, the nearer 50% it ends (the horseshoe)
    paper: a rank correlation of -0.79
    statistic: correlation
    measure: total_variation
    against: distance_from_half
    below: 0
  - &committed
    claim: Most stable runs end at 0 or 100%
    paper: all of them in the text, and 76 of the steadiest 83 in the figure
    statistic: share
    measure: committed
    among: stable
    above: 0.5
  - {<<: *committed, claim: Nearly all stable runs end at 0 or 100%, above: 0.9}
  - claim: At 0% right-branching, the median run leans hierarchical
    paper: a median of 98%
    of: [right-branching-0]
    above: 0.75
  - claim: At 99% right-branching, the median run is linear
    paper: a median of 1%
    of: [right-branching-99]
    below: 0.05
  - claim: 0% right-branching does better than 99%
    paper: means of 86% and 9%
    statistic: mean
    of: [right-branching-0]
    minus: [right-branching-99]
    above: 0
