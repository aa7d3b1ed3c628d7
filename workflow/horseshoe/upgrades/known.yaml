# A release that changes results on purpose says so here: see docs/upgrades.md.
changes:
  - {number: 1, stage: score, where: {data.task: [tense]}, why: tense has the strict measure too}

# For each stage, from the hash of a source to the results that it gives. `horseshoe record` adds these.
sources:
  dataset/data: {"35db54": "35db54", "91cca6": "35db54", "e74cfd": "35db54"}
  dataset/pairs: {"01b29a": "01b29a", "2568e7": "01b29a", "19e135": "01b29a"}
  train/language-model: {"1dcf60": "1dcf60", "e72de6": "1dcf60", "0850d1": "1dcf60", "b42462": "1dcf60"}
  train/seq2seq: {"0b38db": "0b38db", "4532fa": "0b38db", "ad965e": "0b38db", "17f74a": "0b38db"}
  train/classify: {"24ab19": "24ab19", "a0d5cc": "24ab19", "a51ca1": "24ab19", "f87e8b": "24ab19"}
  score: {"1dcf60": "1dcf60", "6bee3f": "1dcf60", "e6fc65": "1dcf60", "22cf1d": "1dcf60"}
  train/prefix: {"aae9e9": "aae9e9", "5ae538": "aae9e9", "2e9f01": "aae9e9"}
  train/target-only: {"155408": "155408", "6396b4": "155408", "275b0b": "155408"}
  fork: {"d741a8": "d741a8", "deaaba": "d741a8"}
