"""One training loop for the language model, the translator and the acceptor."""
