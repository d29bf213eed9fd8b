"""The paper's judge: a language model that is fine-tuned to answer with control tokens."""
