"""An entailment model as its card says to run it: python plain_pytorch.py MODEL < PAIRS.json

It prints each pair's chances, and the CPU time that they took, singly and in batches of like length.
"""

import json
import sys
import time

import torch
import transformers

BATCH = 8

torch.set_num_threads(1)
name, pairs = sys.argv[1], json.load(sys.stdin)
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
network = transformers.AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32).eval()


def read(batch: list[list[str]]) -> list[list[float]]:
    premises, claims = zip(*batch, strict=True)
    with torch.inference_mode():
        encoded = tokenizer(list(premises), list(claims), padding=True, return_tensors="pt")
        return network(**encoded).logits.softmax(-1).tolist()


read(pairs[:1])
began = time.process_time()
chances = [read([pair])[0] for pair in pairs]
singly = time.process_time() - began
by_length = sorted(pairs, key=lambda pair: len(tokenizer(*pair)["input_ids"]))
began = time.process_time()
for start in range(0, len(pairs), BATCH):
    read(by_length[start : start + BATCH])
print(json.dumps({"chances": chances, "singly": singly, "batched": time.process_time() - began}))
