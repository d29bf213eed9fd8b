ingest:
  languages: [python]
  exclude: [] # more paths to leave out, as paths or .gitignore patterns
  include: [] # paths to keep though they are ignored or look vendored or generated; exclude wins
  max_file_bytes: 1000000
  max_repository_bytes: 200000000 # of source text; a larger repository is refused
dedup:
  file_similarity: 0.8 # Jaccard at which two files are near copies
  fork_share: 0.5 # share of the smaller repository that a fork has copies of
split:
  train: 0.55
  validation: 0.15
  test: 0.3
leakage:
  benchmarks: [] # JSON Lines files or folders whose code must stay out of the corpus
sample:
  seed: 0
  tasks:
    train: 50
    validation: 20
    test: 30
  labelled_test_tasks: null # test tasks that are labelled and run in every arm; null is all
  kinds:
    line: 0.4
    api: 0.4
    chunk: 0.1
    function: 0.1
  inside_line: 0.25 # share of line and API cursors that lie inside a line
  max_target_tokens: 48
retrieve:
  retriever: jaccard # jaccard, aligned, symbols, dense or hybrid
  top_k: 10
  window: 10 # lines in a chunk of jaccard or dense
  stride: 5
  query_lines: 10
  lines_before: 10 # that aligned shows of a match
  lines_after: 5 # that aligned shows after a match, and symbols of a definition
  hybrid: [aligned, symbols, jaccard] # the retrievers that it merges
  encoder: sentence-transformers/all-MiniLM-L6-v2 # for dense: a Hugging Face id or a folder
  revision: null # the encoder's
controls:
  share: 0.5 # of tasks also scored with a chunk that holds the answer, and with an unrelated one
generator: # the frozen model whose likelihoods make the labels
  model: HuggingFaceTB/SmolLM2-135M # a Hugging Face id or a folder
  revision: null
  format: auto # the prompt format; auto knows the listed families by name
  precision: auto # auto is bf16 where the hardware has it
  server: null # a vLLM server's URL; null runs the model here. Its key comes from CODEFILTER_API_KEY
  served_name: null # the model's name on that server, if it differs
prompt:
  mode: left_to_right # or fim
  placement: before_prefix # where chunks go; after_suffix needs fim
  in_file_tokens: 192
  suffix_share: 0.25 # of the in-file tokens, in fim
  cross_file_tokens: 3072
  chunk_tokens: 512 # a longer chunk is cut
label:
  positive: 0.1 # pos above this relative gain in log-likelihood
  negative: -0.05
  floor: 0.1 # a change of fewer nats is neu
quality:
  pos: # allowed share of labels
    min: 0.03
    max: 0.5
  neg:
    min: 0.01
    max: 0.5
  neu:
    min: 0.2
    max: 1.0
  min_rows: 50 # labels in each split
  min_class_examples: 5 # of each class, in the training split
  max_repository_share: 0.6 # of all labels
  min_answer_positive: 0.8 # share of chunks holding the answer that must be pos
base_model: # the model that is trained into the filter
  model: HuggingFaceTB/SmolLM2-135M # a Hugging Face id or a folder
  revision: null
  format: auto # the prompt format; auto knows the listed families by name
  precision: auto # auto is bf16 where the hardware has it
train:
  judges: [light, tokens] # light, tokens, tokens-batched; the first is served unless another is clearly better on validation data
  proxy_tasks: 3000 # that pre-train light, on labels that cost nothing; the settings below are for tokens
  method: full
  lora_rank: 16
  epochs: 1
  learning_rate: 0.0001
  warmup: 0.05
  batch_size: 2 # samples a step
  micro_batch_size: 1 # samples a forward pass
  max_tokens: 4096
  activation_tokens: 768 # a longer pass recomputes some layers, and takes no more memory than this many; 0 recomputes all
  control_weight: 2.0
  enough_gain: 0.8 # <EC> follows the first positive with this share of the best gain
  seed: 0
  deepspeed: null # shard training over processes; null is one process
filter:
  keep: positive
  min_legal_probability: 0.05 # with less on the legal tokens, fall back to the in-file context
  thresholds: # null is tuned on validation data
    more: null
    pos: null
    neg: null
calibrate:
  min_examples: 10 # of a decision's yes and of its no, to tune it; with fewer it is 0.3
  more_recall: 0.9 # share of needed retrievals that the tuned threshold must allow
  kept_tokens: null # a mean to stay within; null keeps about as many chunks as are pos
evaluate:
  split: test # use validation while tuning
  max_new_tokens: null # null is 8 more than sample.max_target_tokens
  self_generation: true # add an arm in which the control-token model is its own generator
  non_negative: false # add an arm in which the filter keeps neu too
retrain:
  tasks: 100 # labelled tasks that agree scores again
  min_kappa: 0.6 # the filter holds for a new generator if kappa's interval lies above this
  max_drift: 0.15 # KL divergence of a new generator's label shares from the champion's, in nats
promote:
  exact_match: 1.0 # points that a challenger may lose
  positive_precision: 5.0
  negative_recall: 10.0
  unit_tests: 5.0
  tokens: 0.25 # share that it may add to the champion's cross-file tokens, besides 20 tokens
  latency: 0.25 # share that it may add to the champion's time to first token, besides 10 ms
  timed_tasks: 60
  test_commands: {} # by repository, the command that runs its unit tests
registry:
  model: null # the registered model and experiment; null makes a name for this copy of the workspace
runtime:
  device: auto
  workers: null # null is one a core, or one a GPU
  requests: 4 # sent to a vLLM server at once
  judge_server: null # a vLLM server that holds the bundle's control-token model, for select, complete and serve
  ray_address: null # HOST:PORT of a Ray cluster to join, in place of local processes
  checkpoint_minutes: 5 # between training checkpoints
  launcher: [] # with train.deepspeed, a command that starts a Python module on several nodes; empty is this node
