# Balanced brackets (Murty et al. 2023). The model names the closing bracket, where its opening
# lies 10 or more words back, in strings whose shape training lacks.
grammar: dyck
marker: null
unseen_shapes: true
word_classes: {open: [Open_*], close: [Close_*]}
score: Close_*
min_distance: 10
among: [Close_*]
