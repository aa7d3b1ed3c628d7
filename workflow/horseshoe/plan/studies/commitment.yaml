# On this mix, seeds end on either rule. The claims hold for any fork steps that a preset gives.
question: When is a run's rule decided?
sources:
  - "Li et al. 2025, Can interpretation predict behavior on unseen data?"
  - "Ahuja et al. 2024, Learning syntax without planting trees (arXiv 2404.16367)"
data:
  shares: {decl: 50, decl/right-branching: 0}
forks: {steps: [3000, 7000, 11000, 14000], copies: 4}
probes: [attention, heads, interpolation]
claims:
  - claim: At the first fork step, the median run's copies still end apart
    measure: copy_spread
    fork: first
    above: 0.05
  - claim: At the last fork step, the median run's copies agree
    measure: copy_spread
    fork: last
    below: 0.05
