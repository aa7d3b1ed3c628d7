# Qin et al., Figure 6. Its last level is 200 templates; our grammar has 170, so all stand in for it.
question: How does the number of center-embedded templates bear on stability and commitment?
data:
  shares: {decl: 50}
grid:
  data.shares.decl/right-branching: [0, 99]
  data.diversity: [1, 5, 10, 15, 20, 50, 100, null]
figures: [diversity]
labels: {data.shares.decl/right-branching: Right-branching declarations}
sources: ["Qin, Saphra and Alvarez-Melis, Sometimes I am a Tree (arXiv 2412.04619)."]
claims:
  - claim: At 0% right-branching, middling diversity is less stable than low
    paper: an inverted U
    measure: total_variation
    of: &middling0 [right-branching-0_diversity-5, right-branching-0_diversity-10, right-branching-0_diversity-15, right-branching-0_diversity-20]
    minus: &low0 [right-branching-0_diversity-1]
    above: 0
  - claim: At 0% right-branching, middling diversity is less stable than high
    paper: an inverted U
    measure: total_variation
    of: *middling0
    minus: &high0 [right-branching-0_diversity-100, right-branching-0_diversity-all]
    above: 0
  - claim: At 0% right-branching, commitment rises with diversity
    paper: rises
    statistic: share
    measure: committed
    of: *high0
    minus: *low0
    above: 0
  - claim: At 99% right-branching, middling diversity is less stable than low
    paper: an inverted U
    measure: total_variation
    of: &middling99 [right-branching-99_diversity-5, right-branching-99_diversity-10, right-branching-99_diversity-15, right-branching-99_diversity-20]
    minus: &low99 [right-branching-99_diversity-1]
    above: 0
  - claim: At 99% right-branching, middling diversity is less stable than high
    paper: an inverted U
    measure: total_variation
    of: *middling99
    minus: &high99 [right-branching-99_diversity-100, right-branching-99_diversity-all]
    above: 0
  - claim: At 99% right-branching, commitment rises with diversity
    paper: rises
    statistic: share
    measure: committed
    of: *high99
    minus: *low99
    above: 0
