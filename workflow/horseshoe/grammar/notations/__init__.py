"""One reader for each way of writing a grammar. Each turns lines into drafts of rules."""
