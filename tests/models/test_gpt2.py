"""Our GPT-2 block against that of `transformers`, from equal weights."""

import numpy as np
import pytest
import torch

from horseshoe.engines.native.engine import NativeEngine
from horseshoe.engines.plain.engine import PlainEngine
from horseshoe.engines.predictor import ArrayOperations, Transformer, Weights
from horseshoe.engines.stacked.engine import StackedEngine
from horseshoe.models.examples import Examples
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.models.weights import by_name, initial_weights
from horseshoe.training.schedule import Schedule
from horseshoe.training.settings import TrainingSettings

transformers = pytest.importorskip("transformers", reason="needs the extra `hf`")
MODEL = ModelSettings(type="gpt2", layers=2, width=16, heads=2, dropout=0)
ARCHITECTURE = Architecture("decoder", MODEL, 11, 8)
STEPS = {"steps": 5, "batch_size": 4, "warmup_steps": 0, "schedule": "constant", "clip": None}
SETTINGS = TrainingSettings(**STEPS, precision="float64", optimizer_options={"weight_decay": 0.1})
EXAMPLES = Examples.next_token(np.random.default_rng(0).integers(11, size=(20, 9)).tolist())


def in_their_layout(flat):
    ours = by_name(ARCHITECTURE, torch.tensor(flat))
    named = {"wte.weight": ours["embedding"], "wpe.weight": ours["decoder.positions"]}
    norms, linears = {"ln_f": "decoder.norm"}, {}
    for n in range(MODEL.layers):
        attention, feed_forward = f"decoder.{n}.attention", f"decoder.{n}.feed_forward"
        norms |= {f"h.{n}.ln_1": f"{attention}.norm", f"h.{n}.ln_2": f"{feed_forward}.norm"}
        linears[f"h.{n}.attn.c_attn"] = [f"{attention}.{p}" for p in ("query", "key", "value")]
        linears[f"h.{n}.attn.c_proj"] = [f"{attention}.out"]
        linears[f"h.{n}.mlp.c_fc"] = [f"{feed_forward}.up"]
        linears[f"h.{n}.mlp.c_proj"] = [f"{feed_forward}.down"]
    for theirs, name in norms.items():
        named |= {f"{theirs}.weight": ours[f"{name}.gain"], f"{theirs}.bias": ours[f"{name}.bias"]}
    for theirs, names in linears.items():
        named[f"{theirs}.weight"] = torch.cat([ours[name] for name in names]).T
        named[f"{theirs}.bias"] = torch.cat([ours[f"{name}.bias"] for name in names])
    return {f"transformer.{k}": v for k, v in named.items()} | {"lm_head.weight": ours["output"]}


@pytest.mark.parametrize("kind", ["native", "stacked", "plain"])
def test_logits_and_training_match_transformers(kind):
    schedule = Schedule(SETTINGS, EXAMPLES)
    state, block = schedule.initial_state(ARCHITECTURE, 0), schedule.block([0], 0, 5)
    state[0] += np.random.default_rng(1).normal(0, 0.2, state.shape[1])
    sizes = {"vocab_size": 11, "n_positions": 8, "n_embd": 16, "n_layer": 2, "n_head": 2}
    none = {
        "resid_pdrop": 0,
        "embd_pdrop": 0,
        "attn_pdrop": 0,
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    config = transformers.GPT2Config(**sizes, **none, tie_word_embeddings=False)
    theirs = transformers.GPT2LMHeadModel(config).double()
    theirs.load_state_dict(in_their_layout(state[0]))
    tokens, labels = (torch.tensor(p.values).long() for p in (EXAMPLES.tokens, EXAMPLES.labels))
    logits = theirs(tokens).logits.detach()

    shared = (ARCHITECTURE, SETTINGS, EXAMPLES, [state.copy()])
    engine = {
        "native": lambda: NativeEngine(*shared),
        "stacked": lambda: StackedEngine(*shared, "cpu", 4),
        "plain": lambda: PlainEngine(*shared, "cpu"),
    }[kind]()
    np.testing.assert_allclose(engine.model(0).logits(EXAMPLES), logits, atol=1e-10)
    arrays = ArrayOperations(Weights(ARCHITECTURE, state[0], "cpu"), [EXAMPLES.tokens], 8)
    found = Transformer(arrays, ARCHITECTURE, False).logits(False).values
    np.testing.assert_allclose(found, logits, atol=1e-10)

    adam = torch.optim.Adam(theirs.parameters(), 1e-3, eps=SETTINGS.epsilon, weight_decay=0.1)
    for rows in block.batches[0].tolist():
        adam.zero_grad()
        torch.nn.functional.cross_entropy(theirs(tokens[rows]).logits.mT, labels[rows]).backward()
        adam.step()
    engine.advance(block)
    for name, weight in in_their_layout(engine.state(0)[0]).items():
        np.testing.assert_allclose(weight, theirs.state_dict()[name], atol=1e-9, err_msg=name)


def test_the_weights_start_as_gpt2s_do():
    architecture = Architecture("decoder", ModelSettings(type="gpt2", layers=2), 200, 100)
    weights = by_name(architecture, initial_weights(architecture, np.random.default_rng(0)))
    for name, weight in weights.items():
        if weight.ndim == 1:
            assert (weight == name.endswith("gain")).all()
        else:
            deviation = 0.01 if name.endswith((".out", ".down")) else 0.02
            assert weight.std() == pytest.approx(deviation, rel=0.05), name
