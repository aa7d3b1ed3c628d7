# The benchmark's task: question formation (McCoy, Frank and Linzen 2020), with predicates in the
# shares that the grammar's weights give. Changing it would change every timing.
grammar: question
rival: question-linear
marker: quest
score: Aux_*
among: [Aux_sg, Aux_pl]

# The counts are per 10,000 published rows.
constructions:
  - {name: center-embedded, subtype: object-type, match: Subject_* Gapped, train: {decl: 905}, ood: 3333}
  - {name: center-embedded, subtype: subject-type, match: Subject_* Intransitive, train: {decl: 469}, ood: 3204}
  - {name: center-embedded, subtype: subject-type, match: Subject_* Transitive, train: {decl: 458}, ood: 3463}
  - {name: right-branching, subtype: prepositional, match: Subject_* Phrase, train: {decl: 1433, quest: 1370}}
  - {name: right-branching, subtype: plain, train: {decl: 2701, quest: 2664}}

# As published: no clause on the object, and the two auxiliaries agree in number.
ood_without: [Object Clause_*, Subject_sg Aux_pl, Subject_pl Aux_sg]
