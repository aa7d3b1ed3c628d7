# Qin et al., Figure 8.
question: Do both subtypes of center embedding lead to hierarchical questions?
data:
  shares: {decl: 50, decl/right-branching: 0}
grid:
  data.shares.decl/center-embedded/object-type: [10, 50, 90]
figures: [accuracy_by_set]
sources: ["Qin, Saphra and Alvarez-Melis, Sometimes I am a Tree (arXiv 2412.04619)."]
claims:
  - claim: Every mix favours the hierarchical rule on object-type sentences
    paper: consistently
    eval_set: ood-object-type
    each: true
    above: 0.5
  - claim: Every mix favours the hierarchical rule on subject-type sentences
    paper: consistently
    eval_set: ood-subject-type
    each: true
    above: 0.5
