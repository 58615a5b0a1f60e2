"""The gpt2 example, against transformers if that is installed, and else a few lines of PyTorch.

PLAIT_GPT2_PROGRAM  The built example.
PLAIT_GPT2_MODEL    A Hugging Face folder to use in place of the tiny seeded model. The word "124M"
                    stands for seeded weights of the published size.
"""

import collections
import importlib.util
import itertools
import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

BUILT = Path(__file__).parents[2] / "build" / "examples" / "gpt2"
PROGRAM = Path(os.environ.get("PLAIT_GPT2_PROGRAM", BUILT))
MODEL = os.environ.get("PLAIT_GPT2_MODEL")
HAS_TRANSFORMERS = importlib.util.find_spec("transformers") is not None
pytestmark = pytest.mark.skipif(not PROGRAM.is_file(), reason=f"{PROGRAM} is not built")

PROMPT = "The keeper of the lighthouse wrote"
TEXT = (
    "The keeper of the lighthouse wrote the weather in a green book every evening. He wrote that "
    "the wind was west, that the sea was grey, and that there were 12 boats in the harbour. When "
    "the book was full he began another, and he wrote in that one too, though nobody read them.\n"
)
END = "<|endoftext|>"
VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
HIDDEN = [byte for byte in range(256) if byte not in VISIBLE]
SPELLING = {b: chr(b) for b in VISIBLE} | {b: chr(256 + i) for i, b in enumerate(HIDDEN)}


def merged(word, pair):
    pattern = rf"(?<!\S){re.escape(' '.join(pair))}(?!\S)"
    return re.sub(pattern, lambda _: "".join(pair), " ".join(word)).split()


def spelled(word):
    return [SPELLING[byte] for byte in word.encode()]


def write_vocabulary(folder, size):
    words = [spelled(word) for word in re.findall(r" ?\w+| +", TEXT + "aaaa   é日本語 1999")]
    merges = []
    while pairs := collections.Counter(p for word in words for p in itertools.pairwise(word)):
        merges.append(pairs.most_common(1)[0][0])
        words = [merged(word, merges[-1]) for word in words]
    tokens = list(dict.fromkeys([*SPELLING.values(), *map("".join, merges)]))
    # Every token has a spelling, or a wrong one would not show in the text.
    tokens += [*(f"<{i}>" for i in range(len(tokens), size - 1)), END]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    lines = ["#version: 0.2", *map(" ".join, merges), ""]
    (folder / "merges.txt").write_text("\n".join(lines), "utf-8")
    return len(tokens)


def write_model(folder, layers, heads, width, context, spread, size=0):
    count = write_vocabulary(folder, size)
    config = {"model_type": "gpt2", "vocab_size": count, "n_positions": context}
    config |= {"n_layer": layers, "n_head": heads, "n_embd": width}
    config |= {"bos_token_id": count - 1, "eos_token_id": count - 1}
    (folder / "config.json").write_text(json.dumps(config))
    shapes = {"wte.weight": (count, width), "wpe.weight": (context, width)}
    parts = {"ln_1": (1,), "attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "ln_2": (1,)}
    parts |= {"mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    named = {f"h.{i}.{name}": sizes for i in range(layers) for name, sizes in parts.items()}
    for name, sizes in (named | {"ln_f": (1,)}).items():
        shapes[f"{name}.weight"] = tuple(width * n for n in sizes)
        shapes[f"{name}.bias"] = (width * sizes[-1],)
    draw = np.random.default_rng(0).standard_normal
    weights = {
        name: spread * draw(shape, np.float32) + (len(shape) == 1 and name.endswith("weight"))
        for name, shape in shapes.items()
    }
    safetensors.numpy.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("tiny"), 2, 2, 32, 48, 0.3)


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    if MODEL == "124M":
        return write_model(tmp_path_factory.mktemp("full"), 12, 12, 768, 1024, 0.02, 50257)
    return Path(MODEL) if MODEL else tiny


def reference(folder):
    """The weights, and a function from a batch of tokens to logits."""
    if HAS_TRANSFORMERS:
        import transformers

        model, notes = transformers.GPT2LMHeadModel.from_pretrained(
            folder, output_loading_info=True
        )
        assert not notes["missing_keys"]
        return list(model.eval().parameters()), lambda tokens: model(tokens).logits
    config, nn = json.loads((folder / "config.json").read_text()), torch.nn.functional
    arrays = safetensors.numpy.load_file(folder / "model.safetensors")
    w = {
        k.removeprefix("transformer."): torch.tensor(v).requires_grad_() for k, v in arrays.items()
    }

    def apply(name, x):
        weight, bias = w[f"{name}.weight"], w[f"{name}.bias"]
        return nn.layer_norm(x, bias.shape, weight, bias) if "ln" in name else x @ weight + bias

    def forward(tokens):
        x = w["wte.weight"][tokens] + w["wpe.weight"][: tokens.shape[1]]
        for layer in (f"h.{i}." for i in range(config["n_layer"])):
            y = apply(layer + "attn.c_attn", apply(layer + "ln_1", x))
            parts = y.unflatten(2, (3, config["n_head"], -1)).permute(2, 0, 3, 1, 4)
            y = nn.scaled_dot_product_attention(*parts, is_causal=True)
            x = x + apply(layer + "attn.c_proj", y.transpose(1, 2).flatten(2))
            y = apply(layer + "mlp.c_fc", apply(layer + "ln_2", x))
            x = x + apply(layer + "mlp.c_proj", nn.gelu(y, approximate="tanh"))
        return apply("ln_f", x) @ w["wte.weight"].T

    return list(w.values()), forward


def run(command, folder, *options, succeeds=True):
    words = [PROGRAM, command, "--model", folder, *map(str, options)]
    result = subprocess.run(words, capture_output=True, check=False)
    assert result.returncode in ((0,) if succeeds else (1, 2)), result.stderr
    return result


def tokenize(folder, text):
    return [int(line) for line in run("tokenize", folder, "--prompt", text).stdout.split()]


def vocabulary_of(folder):
    return json.loads((folder / "vocab.json").read_text("utf-8"))


def decode(folder, tokens):
    spellings = {token: spelling for spelling, token in vocabulary_of(folder).items()}
    byte_of = {letter: byte for byte, letter in SPELLING.items()}
    return bytes(byte_of[letter] for token in tokens for letter in spellings[token])


@pytest.fixture
def on(device):
    return "--device", device.info.selector


@pytest.fixture
def once(device):
    if device.backend != "cpu":
        pytest.skip("it does not depend on the device")


def logits_of(folder, on, path):
    run("logits", folder, "--prompt", PROMPT, "--output", path, *on)
    return np.load(path)


@pytest.mark.many_kernels
@pytest.mark.main
def test_logits_and_greedy_text(folder, on, tmp_path):
    forward, tokens = reference(folder)[1], tokenize(folder, PROMPT)
    with torch.no_grad():
        expected = forward(torch.tensor([tokens]))[0].numpy()
        for _ in range(12):
            tokens.append(int(forward(torch.tensor([tokens]))[0, -1].argmax()))
    error = np.abs(logits_of(folder, on, tmp_path / "logits.npy") - expected).max()
    if MODEL:
        print(f"logits differ by {error:.2g}: {decode(folder, tokens)}")
    assert error < 1e-3
    options = "--prompt", PROMPT, "--tokens", 12, "--temperature", 0, "--stats"
    result = run("generate", folder, *options, *on)
    assert result.stdout == decode(folder, tokens) + b"\n"
    assert b"12 tokens, 2 traces" in result.stderr


def tuned_by_pytorch(folder, rows, length, rate, in_bf16=False):
    """Ten steps' losses, and the tuned model's function."""
    (weights, forward), tokens = reference(folder), tokenize(folder, TEXT)
    optimiser, losses = torch.optim.AdamW(weights, rate), []
    for step in range(10):
        starts = [(step * rows + i) * length % (len(tokens) - length) for i in range(rows)]
        batch = torch.tensor([tokens[start : start + length + 1] for start in starts])
        with torch.autocast("cpu", torch.bfloat16, enabled=in_bf16):
            logits = forward(batch[:, :-1]).flatten(0, 1)
        # PyTorch's f32 sum over 50,257 classes is coarse enough to make the weights drift.
        loss = torch.nn.functional.cross_entropy(logits.double(), batch[:, 1:].flatten())
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    return np.array(losses), forward


@pytest.mark.many_kernels
@pytest.mark.parametrize(("dtype", "tolerance"), [("f32", 1e-3), ("bf16", 5e-2)])
def test_fine_tuning(folder, on, tmp_path, dtype, tolerance):
    rows, length, rate = 2, 16, 5e-5 if MODEL else 3e-3
    (tmp_path / "text.txt").write_text(TEXT)
    options = "--text", tmp_path / "text.txt", "--output", tmp_path / "tuned", "--dtype", dtype
    sizes = "--steps", 10, "--batch", rows, "--length", length, "--rate", rate
    printed = run("finetune", folder, *options, *sizes, *on).stdout
    losses = [float(line.split()[-1]) for line in printed.splitlines()]

    expected, forward = tuned_by_pytorch(folder, rows, length, rate)
    if MODEL and dtype == "bf16":
        # The published model's logits are near -100, where bf16 has steps of 0.5. PyTorch's own
        # bf16 run shows how far from f32 that puts the losses.
        rounded = tuned_by_pytorch(folder, rows, length, rate, in_bf16=True)[0]
        tolerance += np.abs(rounded - expected).max()
    if MODEL:
        print(f"{dtype} losses {losses} differ by {np.abs(losses - expected).max():.2g}")
    np.testing.assert_allclose(losses, expected, rtol=0, atol=tolerance)

    if dtype == "f32":
        prompt = torch.tensor([tokenize(tmp_path / "tuned", PROMPT)])
        saved = reference(tmp_path / "tuned")[1](prompt)[0].detach()
        np.testing.assert_allclose(saved, forward(prompt)[0].detach(), rtol=0, atol=2e-2)
        ours = logits_of(tmp_path / "tuned", on, tmp_path / "logits.npy")
        np.testing.assert_allclose(ours, saved, rtol=0, atol=1e-3)


@pytest.mark.many_kernels
def test_sampling(tiny, on):
    def sample(*options):
        return run("generate", tiny, "--prompt", PROMPT, "--tokens", 20, *options, *on).stdout

    assert sample("--seed", 1) == sample("--seed", 1) != sample("--seed", 2)
    assert sample("--top-k", 1) == sample("--temperature", 0) != sample("--top-k", 0)


def test_words_and_merges(tiny, once):
    words = [
        "He",
        "'ll",
        " ",
        " write",
        " 1999",
        ",",
        "\n",
        "\n",
        "aaaaaaa",
        " é日本語",
        "😀!",
        "  ",
    ]
    merges = (tiny / "merges.txt").read_text("utf-8").splitlines()[1:]
    expected = []
    for word in map(spelled, words):
        for merge in merges:
            word = merged(word, merge.split())
        expected += word
    tokens = [vocabulary_of(tiny)[piece] for piece in [*expected, END, *expected]]
    assert tokenize(tiny, "".join([*words, END, *words])) == tokens


@pytest.mark.parametrize("form", [str, str.split])
def test_a_vocabulary_in_one_file(tiny, once, tmp_path, form):
    merges = list(map(form, (tiny / "merges.txt").read_text("utf-8").splitlines()[1:]))
    model = {"vocab": vocabulary_of(tiny), "merges": merges}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model}))
    shutil.copy(tiny / "config.json", tmp_path)
    assert tokenize(tmp_path, TEXT) == tokenize(tiny, TEXT)


def test_tokens_are_hugging_faces(folder, once, tmp_path):
    tokenizer = pytest.importorskip("transformers").GPT2Tokenizer.from_pretrained(folder)
    pieces = [*TEXT.split(), *"     \t\r\n\0\x0b\x1c\x85\xa0\u180e\u2003\u2028\u200b\u3000\ufeff"]
    pieces += [*"'sStTmd1٣½é日ßж😀\u0301.!-_", "'re", "'ve", "'ll", END, "<|", "a" * 999, " " * 99]
    text = "".join(["x", *random.Random(0).choices(pieces, k=5000)])
    (tmp_path / "text.txt").write_bytes(text.encode())
    printed = run("tokenize", folder, "--text", tmp_path / "text.txt").stdout
    assert [int(line) for line in printed.split()] == tokenizer.encode(text)


def test_bad_input(tiny, once, tmp_path):
    def complaint(command, folder, *options):
        return run(command, folder, "--device", "cpu", *options, succeeds=False).stderr.decode()

    def with_file(name, contents):
        copy = shutil.copytree(tiny, tmp_path / "copy", dirs_exist_ok=True)
        (copy / name).write_bytes(contents)
        return complaint("generate", copy, "--prompt", "a", "--tokens", 1)

    def with_config(**changes):
        config = json.loads((tiny / "config.json").read_text()) | changes
        return with_file("config.json", json.dumps(config).encode())

    def with_text(contents, *options):
        (tmp_path / "text").write_bytes(contents)
        files = "--text", tmp_path / "text", "--output", tmp_path / "out"
        return complaint("finetune", tiny, *files, "--length", 8, *options)

    assert "config.json" in complaint("generate", tmp_path / "absent", "--prompt", "a")
    assert "context of 48" in complaint("generate", tiny, "--prompt", "a", "--tokens", 48)
    assert "--tokens takes" in complaint("generate", tiny, "--prompt", "a", "--tokens", "1.5")
    assert "in quotes" in complaint("generate", tiny, "--prompt", "two", "words")
    assert "no option --steps" in complaint("generate", tiny, "--prompt", "a", "--steps", 1)
    assert "not a JSON object" in with_file("config.json", b"{")
    assert "no token for the byte" in with_file("vocab.json", b"{}")
    assert "merges.txt, line 2" in with_file("merges.txt", b"#version: 0.2\nno such\n")
    assert "model.safetensors" in with_file("model.safetensors", b"version https://git-lfs")
    assert "model_type" in with_config(model_type="llama")
    assert "h.2.ln_1.weight" in with_config(n_layer=3)
    assert "shape of wte.weight" in with_config(n_embd=64)
    assert "n_head must divide" in with_config(n_head=5)
    assert "too short" in with_text(b"The keeper")
    assert "UTF-8" in with_text(TEXT.encode("utf-16"))
    assert "UTF-8" in with_text(TEXT.encode("utf-16-le"))
    assert "context is 48" in with_text(TEXT.encode(), "--length", 49)
    assert "cannot write" in with_text(TEXT.encode(), "--output", tmp_path / "text")
