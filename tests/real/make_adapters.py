"""Makes a LoRA adapter with peft, and prints what the unmerged pair and the base alone say. Runs in .venv-real."""

import json
import sys

import peft
import torch
import transformers as tf

base, out, new_word = sys.argv[1], sys.argv[2], sys.argv[3:]
torch.manual_seed(0)
model = tf.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
tokenizer = tf.AutoTokenizer.from_pretrained(base)
prompt = tokenizer("The capital of France is", return_tensors="pt")


def first_words(model):
    tokens = model.generate(**prompt, do_sample=False, max_new_tokens=3)
    return tokenizer.decode(tokens[0, -3:])


before = first_words(model)
if new_word:  # only the adapter's own tokenizer can spell it
    tokenizer.add_tokens(new_word)
    tokenizer.save_pretrained(out)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
answer = torch.tensor([tokenizer.encode(f" {new_word[0]}" * 3 if new_word else " a small teapot")[:3]])
model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", modules_to_save=new_word and ["lm_head"]))
optimizer = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], lr=0.01)
tokens = torch.cat([prompt["input_ids"], answer], 1)
for _ in range(60):
    loss = torch.nn.functional.cross_entropy(model(input_ids=tokens).logits[0, -4:-1], answer[0])
    if loss < 0.05:
        break
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
model.save_pretrained(out, save_embedding_layers=bool(new_word))
print(json.dumps({"base": before, "adapted": first_words(model)}))
