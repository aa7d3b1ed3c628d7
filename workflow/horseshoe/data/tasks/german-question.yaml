# Question formation in German (Mueller et al. 2022), where relative clauses end in their auxiliary.
grammar: german-question
rival: german-question-linear
marker: quest
score: Aux_*
among: [Aux_*]

# The kinds of predicate.
variants:
  clause: Object Clause_*
  phrase: Object Phrase
  object: Object
  intransitive: ""

# The counts are per 10,000 published rows, and those of the variants are percentages.
constructions:
  - name: center-embedded
    subtype: object-type
    match: Subject_* Gapped_*
    train: {decl: 817}
    ood: 3396
    train_variants: &modified {intransitive: 50, object: 17, phrase: 17, clause: 16}
    ood_variants: &ood {intransitive: 59, object: 21, phrase: 20}
  - name: center-embedded
    subtype: subject-type
    match: Subject_* Intransitive_*
    train: {decl: 819}
    ood: 3208
    train_variants: *modified
    ood_variants: *ood
  - name: center-embedded
    subtype: subject-type
    match: Subject_* Transitive_*
    train: {decl: 817}
    ood: 3396
    train_variants: *modified
    ood_variants: *ood
  - name: right-branching
    subtype: prepositional
    match: Subject_* Phrase
    train: {decl: 2415, quest: 2427}
    train_variants: *modified
  - name: right-branching
    subtype: plain
    train: {decl: 1374, quest: 1331}
    train_variants: {intransitive: 10, object: 29, phrase: 31, clause: 30}

# As published: no clause on the object, and the two auxiliaries agree in number.
ood_without: [Object Clause_*, Subject_sg Aux_pl_*, Subject_pl Aux_sg_*]
