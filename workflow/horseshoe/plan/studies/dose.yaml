# The doses are those of Ahuja et al. (2024). The mix is the one that gives the linear rule.
question: How many counterexamples does it take to teach the hierarchical rule?
data:
  shares: {decl: 50, decl/right-branching: 99}
grid:
  data.disambiguating: [0, 10, 100, 1000, 10000]
figures: [outputs]
claims:
  - claim: Without counterexamples, the median run ends nearer the linear rule
    paper: the linear rule (Qin et al.)
    of: [disambiguating-0]
    below: 0.5
  - claim: A hundred counterexamples raise OOD accuracy
    statistic: mean
    of: [disambiguating-100]
    minus: [disambiguating-0]
    above: 0
  - claim: With 10,000 counterexamples, the median run is hierarchical
    paper: the linear subnetwork goes (Ahuja et al.)
    of: [disambiguating-10000]
    above: 0.95
