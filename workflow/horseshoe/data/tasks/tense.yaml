# Tense inflection (McCoy, Frank and Linzen 2020).
grammar: tense
rival: tense-linear
marker: PRESENT
score: Predicate_*
word_classes:
  determiner: [Det]
  noun: [Noun_*]
  verb: [Intransitive_*, Transitive_*]
  preposition: [Prep]
  relative: [Rel]

# The kinds of predicate.
variants:
  clause: Object* Clause_*
  phrase: Object* Phrase
  object: Object*
  intransitive: ""

# The counts are per 10,000 published rows, and those of the variants are percentages.
constructions:
  - name: center-embedded
    subtype: object-type
    match: Subject_* Gapped*
    train: {PAST: 683, PRESENT: 322}
    ood: 2005
    train_variants: &even {intransitive: 25, object: 25, phrase: 25, clause: 25}
    ood_variants: *even
  - name: center-embedded
    subtype: subject-type
    match: Subject_* Intransitive_*
    train: {PAST: 656, PRESENT: 709}
    train_variants: *even
  - name: center-embedded
    subtype: subject-type
    match: Subject_* Transitive_*
    train: {PAST: 667, PRESENT: 322}
    ood: 1950
    train_variants: *even
    ood_variants: *even
  - name: right-branching
    subtype: prepositional
    match: Subject_* Phrase
    train: {PAST: 2059, PRESENT: 1029}
    ood: 6045
    train_variants: *even
    ood_variants: *even
  - name: right-branching
    subtype: plain
    train: {PAST: 1761, PRESENT: 1792}
    train_variants: {intransitive: 15, object: 29, phrase: 28, clause: 28}
