"""The definition of each model as a plain `nn.Module`, and what every engine shares with it."""
