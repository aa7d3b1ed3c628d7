# Tense inflection (McCoy, Frank and Linzen 2020).
grammar: tense
rival: tense-linear
marker: PRESENT
score: Predicate_*

# The counts are per 10,000 published rows.
constructions:
  - {name: center-embedded, subtype: object-type, match: Subject_* Gapped*, train: {PAST: 683, PRESENT: 322}, ood: 2005}
  - {name: center-embedded, subtype: subject-type, match: Subject_* Intransitive_*, train: {PAST: 656, PRESENT: 709}}
  - {name: center-embedded, subtype: subject-type, match: Subject_* Transitive_*, train: {PAST: 667, PRESENT: 322}, ood: 1950}
  - {name: right-branching, subtype: prepositional, match: Subject_* Phrase, train: {PAST: 2059, PRESENT: 1029}, ood: 6045}
  - {name: right-branching, subtype: plain, train: {PAST: 1761, PRESENT: 1792}}
