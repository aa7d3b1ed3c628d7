# A condition lets one source of chance follow the seed, and holds the other two at one draw. That
# draw is no run's own seed, so the conditions share no run.
question: How much of the spread comes from the initial weights, the batch order and dropout?
data:
  shares: {decl: 50, decl/right-branching: 0}
conditions:
  - {name: all}
  - {name: weights, training: {order_seed: 999, dropout_seed: 999}}
  - {name: order, training: {weights_seed: 999, dropout_seed: 999}}
  - {name: dropout, training: {weights_seed: 999, order_seed: 999}}
labels: {all: All three, weights: Initial weights, order: Batch order, dropout: Dropout}
claims:
  - claim: One source alone spreads final OOD accuracy by over 10 points
    statistic: spread
    of: [weights, order, dropout]
    each: true
    above: 0.1
  - claim: One source alone spreads it less than all three do
    statistic: spread
    of: [weights, order, dropout]
    minus: [all]
    each: true
    below: 0
