question: How does the number of center-embedded templates bear on stability and commitment?
model: depth 3, width 64, label smoothing 0
score: first-word
focus: ood
stability_from: 0
highlighted:
- right-branching-0_diversity-1
- right-branching-0_diversity-2
- right-branching-0_diversity-5
- right-branching-0_diversity-10
- right-branching-0_diversity-20
- right-branching-0_diversity-50
- right-branching-0_diversity-all
- right-branching-99_diversity-1
- right-branching-99_diversity-2
- right-branching-99_diversity-5
- right-branching-99_diversity-10
- right-branching-99_diversity-20
- right-branching-99_diversity-50
- right-branching-99_diversity-all
