# Passivisation (Mueller et al. 2022). Without counts, the mix follows the grammar's weights.
grammar: passive
rival: passive-linear
marker: passiv
score: Noun_*

constructions:
  - {name: modified-subject, match: Subject Phrase}
  - {name: plain-subject}
