"""The models as plain `nn.Module`s, and what every engine shares with them.

    settings.py     `ModelSettings`, and the `Architecture` that fixes a model's shape
    transformer.py  the Transformer; `layers.py` and `positions.py` hold its small parts
    recurrent.py    the GRU and the LSTM
    weights.py      the Transformer's weights as one flat vector, and their initialisation
    modules.py      building any model as a module, and loading its weights
    vetting.py      tests a user's own class before training
    hub.py          finding a Hugging Face model; `hub_module.py` runs it
    transfer.py     starting from another model's weights
    examples.py     the vocabulary, and padded batches of token ids
    objectives/     how a dataset's rows become inputs and labels
    predictor.py    the interface through which any trained model is run
    search.py       beam search and greedy decoding

Only the files that define or build modules import torch.
"""
