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
  dataset/data: {"35db54": "35db54", "fab820": "35db54", "3130c5": "35db54", "be531a": "35db54"}
  dataset/pairs: {"01b29a": "01b29a", "c82c5c": "01b29a", "cafdf0": "01b29a", "0d9c3e": "01b29a"}
  train/language-model: {"1dcf60": "1dcf60", "2274b6": "1dcf60", "273ed5": "1dcf60", "6b06b3": "1dcf60", "a3513d": "1dcf60", "8c7560": "1dcf60", "7c011f": "1dcf60", "d8446c": "1dcf60"}
  train/seq2seq: {"0b38db": "0b38db", "a66b6f": "0b38db", "c3aebf": "0b38db", "d6aa02": "0b38db", "917628": "0b38db", "1d96ec": "0b38db", "077c73": "0b38db", "bfdb01": "0b38db"}
  train/classify: {"24ab19": "24ab19", "8e863d": "24ab19", "e25549": "24ab19", "e64c58": "24ab19", "957de2": "24ab19", "e8159b": "24ab19", "407f02": "24ab19", "9dafa2": "24ab19"}
  score: {"1dcf60": "1dcf60", "daf18f": "1dcf60", "53f19d": "1dcf60", "57408c": "1dcf60", "44bd56": "1dcf60", "1fb35d": "1dcf60", "403511": "1dcf60", "996ddd": "1dcf60"}
  fork: {"0f6ea3": "0f6ea3", "c8ed62": "0f6ea3", "ef88d9": "0f6ea3", "0b8815": "0f6ea3", "363248": "0f6ea3", "d1cbf2": "0f6ea3", "72fef6": "0f6ea3"}
  train/prefix: {"2a3159": "2a3159", "926f39": "2a3159", "35dcfa": "2a3159", "ed0a9f": "2a3159", "7bdbce": "2a3159", "0bf0d6": "2a3159", "9d888d": "2a3159"}
  train/target-only: {"977aa3": "977aa3", "fe83b5": "977aa3", "bbf9e4": "977aa3", "4d7e05": "977aa3", "e01ea2": "977aa3", "3d091a": "977aa3", "08d2c3": "977aa3"}
