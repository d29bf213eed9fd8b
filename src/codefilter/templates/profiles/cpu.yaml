# Hours without a GPU: enough tasks to tell the arms apart.
sample:
  tasks: {train: 700, validation: 150, test: 1500}
  labelled_test_tasks: 500
  kinds: {line: 0.5, api: 0.5, chunk: 0, function: 0}
  nothing_below: 0.25
retrieve: {retriever: aligned, edited_file: true, top_k: 5}
prompt: {chunk_style: code}
filter:
  keep: best
  thresholds: {more: 0} # Retrieving is cheap, and the candidates say more than the cursor does.
controls: {share: 0.1}
quality:
  pos: {min: 0.03, max: 0.8}
  neu: {min: 0.1, max: 1}
  min_rows: 500
  min_class_examples: 100
  max_repository_share: 0.25
train:
  proxy_tasks: 8000
  control_head: middle
  method: lora
  tuned_layers: 10
  learning_rate: 0.0003
  batch_size: 4
  validations: 2
calibrate: {kept_tokens: 120}
evaluate: {non_negative: true}
