# One card: labels from a code model, learned by a small filter.
sample:
  tasks: {train: 20000, validation: 1000, test: 3000}
  nothing_below: 0.25
  max_target_tokens: 128
retrieve: {retriever: hybrid, edited_file: true}
controls: {share: 0.05}
generator: {model: Qwen/Qwen2.5-Coder-1.5B}
base_model: {model: Qwen/Qwen2.5-Coder-0.5B}
prompt: {mode: fim, placement: after_suffix, in_file_tokens: 1024}
quality: {min_rows: 2000, min_class_examples: 500, max_repository_share: 0.25}
train:
  proxy_tasks: 20000
  control_head: middle
  method: lora
  tuned_layers: 8
  learning_rate: 0.0001
  batch_size: 32
  validations: 10
  activation_tokens: 4096
