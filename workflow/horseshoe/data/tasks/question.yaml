# Question formation (McCoy, Frank and Linzen 2020).
grammar: question
rival: question-linear
marker: quest
score: Aux_*
among: [Aux_sg, Aux_pl]

# The kinds of predicate.
variants:
  short-clause: Object Clause_* Intransitive
  long-clause: Object Clause_*
  phrase: Object Phrase
  object: Object
  intransitive: ""

# The counts are per 10,000 published rows, and those of the variants are percentages.
constructions:
  - name: center-embedded
    subtype: object-type
    match: Subject_* Gapped
    train: {decl: 905}
    ood: 3333
    train_variants: &modified {intransitive: 23, object: 22, phrase: 24, short-clause: 15, long-clause: 16}
    ood_variants: &ood {intransitive: 59, object: 20, phrase: 21}
  - name: center-embedded
    subtype: subject-type
    match: Subject_* Intransitive
    train: {decl: 469}
    ood: 3204
    train_variants: *modified
    ood_variants: *ood
  - name: center-embedded
    subtype: subject-type
    match: Subject_* Transitive
    train: {decl: 458}
    ood: 3463
    train_variants: *modified
    ood_variants: *ood
  - name: right-branching
    subtype: prepositional
    match: Subject_* Phrase
    train: {decl: 1433, quest: 1370}
    train_variants: *modified
  - name: right-branching
    subtype: plain
    train: {decl: 2701, quest: 2664}
    train_variants: {intransitive: 1, object: 29, phrase: 31, short-clause: 19, long-clause: 20}

# As published: no clause on the object, and the two auxiliaries agree in number.
ood_without: [Object Clause_*, Subject_sg Aux_pl, Subject_pl Aux_sg]
