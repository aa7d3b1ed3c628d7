"""Synchronous context-free grammars: reading, sampling and parsing.

A synchronous grammar generates pairs of sentences, a source and a target, in one derivation. The
rule `S -> Noun{1} Verb{2} // Verb{2} Noun{1}` puts the same noun and verb on both sides, in a
different order. Throughout this package, a *symbol* is a nonterminal and a *word* is a terminal.

    rules.py       the `Grammar` and `Rule` types; start here
    load.py        finds a grammar by path or built-in name (`builtin/`), reads it and validates it
    notations/     a reader for each supported file format
    validation.py  finds errors and likely typos in a grammar
    check.py       the report that `horseshoe check` prints
    write.py       prints a grammar in horseshoe's notation
    generate.py    makes random grammars
    sampler.py     samples pairs by the rules' weights
    lengths.py     samples pairs whose source has an exact length
    templates.py   lists derivation trees without their words, which tasks then fill in
    parser.py      parses and translates with any grammar
    binary.py      a much faster recogniser for binary grammars
    compiled.py    the numba decorator that `binary.py` and `lengths.py` use
    api.py         the public `horseshoe.load_grammar`
"""
