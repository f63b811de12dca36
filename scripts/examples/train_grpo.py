"""Trains a model with GRPO on InterCode's reward. The defaults are small enough for a CPU."""

import argparse

import torch
from trl import GRPOConfig, GRPOTrainer

from intercode_hf import make_reward_function

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--dataset", default="bash")
parser.add_argument("--config", default="nl2bash")
parser.add_argument("--split", default="train")
parser.add_argument("--prompt-file")
parser.add_argument("--steps", type=int, default=10)
parser.add_argument("--generations", type=int, default=8, help="completions of one task in each step")
parser.add_argument("--tokens", type=int, default=48, help="the longest completion")
parser.add_argument("--out", default="trained")
options = parser.parse_args()

reward = make_reward_function(options.dataset, options.config)
on_gpu = torch.cuda.is_available()
trainer = GRPOTrainer(
    model=options.model,
    reward_funcs=reward,
    train_dataset=reward.dataset(options.split, prompt_file=options.prompt_file),
    args=GRPOConfig(
        output_dir=options.out,
        max_steps=options.steps,
        num_generations=options.generations,
        per_device_train_batch_size=options.generations,
        max_completion_length=options.tokens,
        learning_rate=1e-5,
        bf16=on_gpu,
        gradient_checkpointing=on_gpu,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    ),
)
trainer.train()
trainer.save_model()
trainer.save_state()
