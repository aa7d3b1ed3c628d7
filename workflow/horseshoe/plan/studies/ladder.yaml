# The paper trains for 300,000 steps. Each rung has its own schedule, so none is a prefix of another.
question: Do runs commit more often as training comes nearer the paper's length?
data:
  shares: {decl: 50}
grid:
  training.steps: [15000, 45000, 135000]
  data.shares.decl/right-branching: [0, 99]
labels: {training.steps: Training steps, data.shares.decl/right-branching: Right-branching declarations}
sources: ["Qin, Saphra and Alvarez-Melis, Sometimes I am a Tree (arXiv 2412.04619)."]
claims:
  - claim: More runs commit at the top rung than at the bottom
    statistic: share
    measure: committed
    of: [steps-135000_*]
    minus: [steps-15000_*]
    above: 0
  - claim: At the top rung, most runs commit
    paper: all stable runs do
    statistic: share
    measure: committed
    of: [steps-135000_*]
    above: 0.5
  - claim: At 0% right-branching, longer training raises OOD accuracy
    statistic: mean
    of: [steps-45000_right-branching-0, steps-135000_right-branching-0]
    minus: [steps-15000_right-branching-0]
    above: 0
  - claim: At the top rung and 99% right-branching, the median run is linear
    paper: consistently 0%
    of: [steps-135000_right-branching-99]
    below: 0.05
