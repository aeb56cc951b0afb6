"""Lets a language model of Qwen2.5-0.5B's shape, with seeded weights, generate 32 tokens.

usage: generate.py [TRACE]

Prints a digest of all logits, and on standard error the seconds from the first call into
CUDA to the first token. With TRACE, PyTorch's profiler records the whole run.
"""

import hashlib
import sys
import time

import torch
from transformers import Qwen2Config, Qwen2ForCausalLM

CONFIG = Qwen2Config(
    hidden_size=896,
    intermediate_size=4864,
    num_hidden_layers=24,
    num_attention_heads=14,
    num_key_value_heads=2,
    tie_word_embeddings=True,
)


def generate() -> str:
    start = time.perf_counter()
    torch.manual_seed(1)
    with torch.device("cuda"):
        model = Qwen2ForCausalLM(CONFIG).to(torch.bfloat16).eval()
        prompt = torch.arange(100, 164).unsqueeze(0)
    model.generate(prompt, max_new_tokens=1).cpu()
    print(f"{time.perf_counter() - start:.2f}", file=sys.stderr)

    output = model.generate(
        prompt,
        max_new_tokens=32,
        do_sample=True,
        output_logits=True,
        return_dict_in_generate=True,
    )
    digest = hashlib.sha256(output.sequences.cpu().numpy().tobytes())
    for logits in output.logits:
        digest.update(logits.cpu().numpy().tobytes())
    return digest.hexdigest()


def main() -> None:
    if len(sys.argv) == 1:
        print(generate())
        return
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        print(generate())
    profile.export_chrome_trace(sys.argv[1])


main()
