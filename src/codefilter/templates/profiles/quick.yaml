# Minutes on a laptop. Few tasks are labelled, but enough are completed to tell the filter from full retrieval.
sample:
  tasks: {train: 24, validation: 20, test: 250}
  labelled_test_tasks: 12
  kinds: {line: 0.5, api: 0.5, chunk: 0, function: 0}
  nothing_below: 0.25
retrieve: {retriever: aligned, edited_file: true, top_k: 5}
prompt: {chunk_style: code}
filter:
  keep: best
  thresholds: {more: 0} # Retrieving is cheap, and the candidates say more than the cursor does.
quality:
  pos: {min: 0.03, max: 0.8} # Many of the edited file's chunks help.
  neu: {min: 0.1, max: 1}
  min_class_examples: 3
train:
  control_head: middle
  method: lora
  tuned_layers: 10
  learning_rate: 0.0003
  batch_size: 4
calibrate: {kept_tokens: 120}
promote: {exact_match: 4, positive_precision: 8} # These are as narrow as 250 tasks can settle.
