# The rungs are the length of config.yaml, twice that, and the paper's. Each has its own schedule.
question: Do runs commit more often as training grows to the paper's length?
data:
  shares: {decl: 50}
grid:
  training.steps: [15000, 30000, 300000]
  data.shares.decl/right-branching: [0, 99]
labels: {training.steps: Training steps, data.shares.decl/right-branching: Right-branching declarations}
sources: ["Qin, Saphra and Alvarez-Melis, Sometimes I am a Tree (arXiv 2412.04619)."]
claims:
  - claim: More runs commit at the top rung than at the bottom
    statistic: share
    measure: committed
    of: [steps-300000_*]
    minus: [steps-15000_*]
    above: 0
  - claim: At the top rung, most runs commit
    paper: 68 of its 100 runs at these two mixes
    statistic: share
    measure: committed
    of: [steps-300000_*]
    above: 0.5
  - claim: At 0% right-branching, longer training raises OOD accuracy
    statistic: mean
    of: [steps-300000_right-branching-0]
    minus: [steps-15000_right-branching-0]
    above: 0
  - claim: At the top rung and 99% right-branching, the median run is linear
    paper: a median of 1%
    of: [steps-300000_right-branching-99]
    below: 0.05
