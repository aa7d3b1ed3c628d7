# Qin et al., Figures 4, 5 and 10.
question: How does the mix of declarations decide the rule, and its stability?
data:
  shares: {decl: 50}
grid:
  data.shares.decl/right-branching: [0, 1, 10, 50, 99, 100]
figures: [horseshoe_by_set, outputs]
labels: {data.shares.decl/right-branching: Right-branching declarations}
sources: ["Qin, Saphra and Alvarez-Melis, Sometimes I am a Tree (arXiv 2412.04619)."]
claims:
  - claim: Mixtures have higher total variation
    paper: higher than at 0% and 99%
    measure: total_variation
    of: [right-branching-1, right-branching-10, right-branching-50]
    minus: [right-branching-0, right-branching-99]
    above: 0
  - claim: The less stable a run, the nearer 50% it ends (the horseshoe)
    paper: a horseshoe
    statistic: correlation
    measure: total_variation
    against: distance_from_half
    below: 0
  - &committed
    claim: Most stable runs end at 0 or 100%
    paper: all of them
    statistic: share
    measure: committed
    among: stable
    above: 0.5
  - {<<: *committed, claim: Nearly all stable runs end at 0 or 100%, above: 0.9}
  - claim: At 0% right-branching, the median run leans hierarchical
    paper: a strong preference
    of: [right-branching-0]
    above: 0.75
  - claim: At 99% right-branching, the median run is linear
    paper: consistently 0%
    of: [right-branching-99]
    below: 0.05
  - claim: 0% right-branching does better than 99%
    paper: hierarchical against linear
    statistic: mean
    of: [right-branching-0]
    minus: [right-branching-99]
    above: 0
  - claim: At 100% right-branching, the median run is near chance
    paper: about 25%
    of: [right-branching-100]
    above: 0.1
    below: 0.6
