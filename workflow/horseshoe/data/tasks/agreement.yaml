# Subject-verb agreement (Ahuja et al. 2024). A row is one sentence, and the model is right when it
# prefers the main verb to its form in the other number.
grammar: agreement
rival: agreement-linear
marker: null
score: Predicate_*
minimal_pair: true

# As published, the 120 training templates are equally likely, and so are the 90 OOD ones.
constructions:
  - {name: center-embedded, subtype: object-type, match: Subject_* Gapped, train: 1, ood: 1}
  - {name: center-embedded, subtype: subject-type, match: Subject_* Clause_*, train: 1, ood: 1}
  - {name: right-branching, subtype: prepositional, match: Subject_* Phrase, train: 1, ood: 1}
  - {name: right-branching, subtype: plain, train: 1}
