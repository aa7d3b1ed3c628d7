# A release that changes results on purpose says so here: see docs/upgrades.md.
changes:
  - {number: 1, stage: score, where: {data.task: [tense]}, why: tense has the strict measure too}
  - number: 2
    stage: dataset
    where: {found: [leak]}
    why: their curves rest on held-out rows that training has, which are now left out
  - number: 3
    stage: dataset
    where: {found: [parent-leak]}
    why: their curves rest on held-out rows that the fork's parent trained on, which are now left out
  - number: 4
    stage: dataset
    where: {found: [refusal]}
    why: their data is now refused
  - number: 5
    stage: fork
    where: {optimizer_changes: [true]}
    why: their branch changes an option of the optimiser, and the plain engine kept the parent's

# For each stage, from the hash of a source to the results that it gives. `horseshoe record` adds these.
sources:
  dataset/data: {"35db54": "35db54", "fab820": "35db54", "3130c5": "35db54", "b2ed09": "35db54", "7793c0": "35db54", "88ef3d": "35db54", "defd50": "35db54", "be531a": "35db54"}
  dataset/pairs: {"01b29a": "01b29a", "c82c5c": "01b29a", "cafdf0": "01b29a", "7751cd": "01b29a", "a1ced8": "01b29a", "0eea1f": "01b29a", "79bf45": "01b29a", "0d9c3e": "01b29a"}
  train/language-model: {"1dcf60": "1dcf60", "2274b6": "1dcf60", "273ed5": "1dcf60", "8df6f5": "1dcf60", "86025d": "1dcf60", "bb8bf5": "1dcf60", "7d6b60": "1dcf60", "00a013": "1dcf60", "72f3ed": "1dcf60", "a2c907": "1dcf60"}
  train/seq2seq: {"0b38db": "0b38db", "a66b6f": "0b38db", "c3aebf": "0b38db", "08688c": "0b38db", "29bc17": "0b38db", "b8c072": "0b38db", "8f79c0": "0b38db", "592bcf": "0b38db", "669e18": "0b38db", "a80e26": "0b38db"}
  train/classify: {"24ab19": "24ab19", "8e863d": "24ab19", "e25549": "24ab19", "7426ab": "24ab19", "9db488": "24ab19", "42e50e": "24ab19", "3a9095": "24ab19", "7c7d62": "24ab19", "ae718e": "24ab19", "18f2b3": "24ab19"}
  score: {"1dcf60": "1dcf60", "daf18f": "1dcf60", "53f19d": "1dcf60", "57408c": "1dcf60", "c0bfa8": "1dcf60", "aaa592": "1dcf60", "7ff40f": "1dcf60", "c36516": "1dcf60", "1d1b9c": "1dcf60"}
  fork: {"0f6ea3": "0f6ea3", "c8ed62": "0f6ea3", "639b2a": "0f6ea3", "f15a97": "0f6ea3", "0e73bc": "0f6ea3", "7c1dd2": "0f6ea3", "3c195f": "0f6ea3", "ca84aa": "0f6ea3", "81a979": "0f6ea3"}
  train/prefix: {"2a3159": "2a3159", "926f39": "2a3159", "60fb32": "2a3159", "212f0f": "2a3159", "194efc": "2a3159", "97eb10": "2a3159", "da6e7c": "2a3159", "2047db": "2a3159", "c03a26": "2a3159"}
  train/target-only: {"977aa3": "977aa3", "fe83b5": "977aa3", "07f98f": "977aa3", "f0a6f7": "977aa3", "4e9ace": "977aa3", "71ca20": "977aa3", "e5123d": "977aa3", "0557b2": "977aa3", "97d8fd": "977aa3"}
