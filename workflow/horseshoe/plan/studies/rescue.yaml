# The parents train on the mix that gives the linear rule.
question: Can a linear run be turned, and until when?
data:
  shares: {decl: 50, decl/right-branching: 99}
forks:
  steps: [3000, 9000, 14000]
  copies: 2
  branches:
    - {name: unchanged}
    - {name: counterexamples, data: {disambiguating: 1000}}
    - {name: center-embedding, data: {shares: {decl: 50, decl/right-branching: 0}}}
labels: {center-embedding: center-embedded declarations}
claims:
  - claim: Left alone, the median run's copies end nearer the linear rule
    measure: copy_accuracy
    fork: first
    branch: unchanged
    below: 0.5
  - &turned
    claim: Counterexamples from the first fork step on turn the median run
    measure: gain
    fork: first
    branch: counterexamples
    above: 0.5
  - {<<: *turned, claim: Counterexamples from the last fork step on still turn it, fork: last}
  - claim: Center-embedded declarations from the first fork step on raise OOD accuracy
    statistic: mean
    measure: gain
    fork: first
    branch: center-embedding
    above: 0
  - claim: From the last fork step on, they raise the median run's by under 10 points
    measure: gain
    fork: last
    branch: center-embedding
    below: 0.1
