"""A toy task for verl and TRL: the prompt "7=" should be answered "7777".

`python toy.py DIR` writes a random two-layer Qwen2 with its tokenizer, and the prompts as Parquet files.
"""

import sys

SPECIAL_TOKENS = ["<|endoftext|>", "<|im_end|>", "<|im_start|>"]


def score(text, digit):
    match = sum(character == digit for character in text[:4]) / 4
    length_ok = 1 - min(abs(len(text) - 4), 4) / 4
    return {"score": 0.8 * match + 0.2 * length_ok, "match": match, "length_ok": length_ok}


def compute_score(data_source, solution_str, ground_truth, **_):
    return score(solution_str, ground_truth)


def write_model(directory):
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, Qwen2Config, Qwen2ForCausalLM

    vocabulary = {token: number for number, token in enumerate([*SPECIAL_TOKENS, *"0123456789=", "Ċ"])}
    characters = Tokenizer(models.BPE(vocabulary, []))
    characters.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    characters.decoder = decoders.ByteLevel()
    pad, end, start = SPECIAL_TOKENS
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=characters, pad_token=pad, eos_token=end, additional_special_tokens=[start]
    )
    tokenizer.chat_template = "{% for message in messages %}{{ message['content'] }}{% endfor %}"
    tokenizer.save_pretrained(directory)
    torch.manual_seed(0)
    config = Qwen2Config(
        vocab_size=len(vocabulary),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=4,
        max_position_embeddings=128,
        pad_token_id=vocabulary[pad],
        eos_token_id=vocabulary[end],
        bos_token_id=None,
        tie_word_embeddings=False,
    )
    Qwen2ForCausalLM(config).save_pretrained(directory)


def write_prompts(path, count):
    import pandas

    rows = [
        {
            "data_source": "toy",
            "prompt": [{"role": "user", "content": f"{index % 10}="}],
            "reward_model": {"style": "rule", "ground_truth": str(index % 10)},
            "extra_info": {"index": index},
        }
        for index in range(count)
    ]
    pandas.DataFrame(rows).to_parquet(path)


if __name__ == "__main__":
    write_model(f"{sys.argv[1]}/model")
    write_prompts(f"{sys.argv[1]}/train.parquet", 4000)
    write_prompts(f"{sys.argv[1]}/val.parquet", 10)
