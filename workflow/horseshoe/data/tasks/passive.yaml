# Passivisation (Mueller et al. 2022).
grammar: passive
rival: passive-linear
marker: passiv
score: Noun_*

# The counts are per 1,000 published rows. The grammar's weights give the published predicates:
# half of the objects have a phrase.
constructions:
  - {name: modified-subject, match: Subject Phrase, train: {decl: 353}, ood: 1000}
  - {name: plain-subject, train: {decl: 312, passiv: 335}}
