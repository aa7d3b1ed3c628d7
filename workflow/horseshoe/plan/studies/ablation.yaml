# Qin et al., Figure 3 (left).
question: Which declarations lead to the hierarchical rule?
conditions:
  - {name: questions-only, data: {drop: [decl]}}
  - {name: center-embedded, data: {drop: [decl/right-branching]}}
  - {name: right-branching, data: {drop: [decl/center-embedded]}}
labels: {questions-only: Questions only, center-embedded: With center-embedded declarations, right-branching: With right-branching declarations}
sources: ["Qin, Saphra and Alvarez-Melis, Sometimes I am a Tree (arXiv 2412.04619)."]
claims:
  - claim: Center embedding gives the hierarchical rule
    paper: a strong preference
    of: [center-embedded]
    above: 0.75
  - claim: Without it, hardly any run ends above 75%
    paper: none above 75%
    statistic: share
    over: 0.75
    of: [questions-only, right-branching]
    below: 0.1
  - claim: Without it, the median run ends under 75%
    paper: none above 75%
    of: [questions-only, right-branching]
    each: true
    below: 0.75
  - claim: With only right-branching declarations, the median run is near chance
    paper: no systematic rule; about 25% in Figure 10
    of: [right-branching]
    above: 0.1
    below: 0.6
  - claim: Center embedding does better than the other two
    paper: a significant difference
    statistic: mean
    of: [center-embedded]
    minus: [questions-only, right-branching]
    above: 0
