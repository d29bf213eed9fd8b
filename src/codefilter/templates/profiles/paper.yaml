# The recipe of arXiv 2508.05970, for four 80 GB cards and about 6,000 repositories.
split: {train: 0.9, validation: 0.05, test: 0.05}
sample:
  tasks: {train: 41000, validation: 2000, test: 2000}
  kinds: {line: 0.34, api: 0, chunk: 0.33, function: 0.33}
  max_target_tokens: 256
controls: {share: 0.02}
generator: {model: bigcode/starcoderbase-3b}
base_model: {model: bigcode/starcoderbase-3b}
prompt: {mode: fim, placement: after_suffix, in_file_tokens: 1024, cross_file_tokens: 3072}
label: {floor: 0}
quality: {min_rows: 2000, min_class_examples: 1000, max_repository_share: 0.25}
train:
  judges: [tokens]
  epochs: 2
  learning_rate: 0.00002
  warmup: 0.05
  batch_size: 512
  max_tokens: 4096
  activation_tokens: 0
  deepspeed: zero2
filter:
  thresholds: {more: 0.3, pos: 0.3, neg: 0.3}
