# Qin et al., Figure 15.
question: With few templates, does the rule reach only trees like those in training?
data:
  shares: {decl: 50, decl/right-branching: 0}
grid:
  data.diversity: [1, 5]
figures: [distance]
sources: ["Qin, Saphra and Alvarez-Melis, Sometimes I am a Tree (arXiv 2412.04619)."]
claims:
  - claim: With one template, accuracy falls with tree distance
    paper: a negative correlation
    statistic: mean
    measure: distance_correlation
    of: [diversity-1]
    below: 0
  - claim: With five templates, it does not
    paper: no correlation
    statistic: mean
    measure: distance_correlation
    of: [diversity-5]
    above: -0.2
    below: 0.2
