# Murty et al. (2023).
question: Does a language model close distant brackets in strings of a shape that it has not seen?
data: {task: dyck}
claims:
  - claim: The median run closes distant brackets in unseen shapes
    paper: a mean of 99.8%
    above: 0.95
  - claim: So it does in the shapes of training
    eval_set: validation
    above: 0.95
