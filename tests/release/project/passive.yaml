grammar: passive.scfg
rival: second-noun.scfg
marker: passiv
score: Noun_*
constructions:
  - {name: modified-subject, match: Subject Phrase}
  - {name: plain-subject}
