# Hours without a GPU: enough tasks to tell the arms apart.
sample:
  tasks: {train: 700, validation: 150, test: 3004} # Four test targets are too long to score, which leaves 3,000.
  labelled_test_tasks: 500
  kinds: {line: 0.5, api: 0.5, chunk: 0, function: 0}
retrieve: {retriever: aligned, top_k: 5}
controls: {share: 0.1}
quality: {min_rows: 500, min_class_examples: 100, max_repository_share: 0.25}
train: {proxy_tasks: 8000, batch_size: 8}
calibrate: {kept_tokens: 180, more_recall: 0.98}
evaluate: {non_negative: true}
