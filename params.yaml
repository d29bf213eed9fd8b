ingest:
  languages: [python] # Each brings its relatives.
  exclude: [] # Further paths to leave out, as paths or .gitignore patterns.
  include: [] # Paths to keep even if they are ignored or look vendored or generated. exclude wins.
  max_file_bytes: 1000000 # A larger file is left out.
  max_repository_bytes: 200000000 # A repository with more source text is refused.
dedup:
  file_similarity: 0.8 # Two files with at least this Jaccard similarity are near copies.
  fork_share: 0.5 # Two repositories are forks if one has copies of this share of the other.
split: # The share of repositories in each split.
  train: 0.55
  validation: 0.15
  test: 0.3
leakage:
  benchmarks: [] # The code in these JSON Lines files or folders is kept out of the corpus.
sample:
  seed: 0
  tasks: # The number of completion tasks to sample from each split.
    train: 24
    validation: 20
    test: 250
  labelled_test_tasks: 12 # This many test tasks are labelled and run in every arm. null means all.
  kinds: # The relative weight of each kind of target.
    line: 0.5
    api: 0.5
    chunk: 0.0
    function: 0.0
  inside_line: 0.25 # This share of line and API tasks has its cursor in the middle of a line.
  nothing_below: 0.25 # This share of training and validation tasks has no text below its cursor.
  max_target_tokens: 48 # A longer target is not used.
retrieve:
  retriever: aligned # The retriever that finds candidates: jaccard, aligned, symbols, dense or hybrid.
  edited_file: true # Candidates also come from what the prompt leaves out of the edited file.
  top_k: 5 # The number of candidate chunks for each cursor.
  window: 10 # The number of lines in a chunk of jaccard or dense.
  stride: 5 # The number of lines from the start of one window to the next.
  query_lines: 10 # jaccard and dense use this many lines before the cursor as their query.
  lines_before: 10 # A chunk of aligned shows this many lines before the predicted line.
  lines_after: 5 # aligned shows this many lines from the predicted line, and symbols from a definition.
  hybrid: [aligned, symbols, jaccard] # The hybrid retriever merges the results of these.
  encoder: sentence-transformers/all-MiniLM-L6-v2 # The model that dense uses: a Hugging Face id or a folder.
  revision: null # The encoder's commit, branch or tag. null means the latest.
controls:
  share: 0.5 # This share of tasks is also scored with a chunk that holds the answer, and with an unrelated one.
generator: # The frozen model whose log-likelihoods make the labels.
  model: HuggingFaceTB/SmolLM2-135M # A Hugging Face id or a folder.
  revision: null # The model's commit, branch or tag. null means the latest.
  format: auto # The prompt format. auto recognises the supported model families by name.
  precision: auto # auto, bf16 or fp32. auto means bf16 where the hardware supports it.
  server: null # A vLLM server's URL, with its key in CODEFILTER_API_KEY. null runs the model locally.
  served_name: null # The model's name on that server, if it differs.
prompt:
  mode: left_to_right # The prompt is left_to_right, or fim (fill in the middle), which also shows the suffix.
  placement: before_prefix # Chunks go before_prefix, or after_suffix, which needs fim.
  chunk_style: code # Without file markers, a chunk before the prefix is a comment or plain code.
  in_file_tokens: 192 # The token budget for the text around the cursor.
  suffix_share: 0.25 # In fim, the suffix gets this share of the in-file tokens.
  cross_file_tokens: 3072 # The token budget for all chunks together.
  chunk_tokens: 512 # A longer chunk is truncated.
label:
  positive: 0.1 # A chunk is pos if it raises the target's log-likelihood by more than this share.
  negative: -0.05 # A chunk is neg if the relative change is below this.
  floor: 0.1 # A change of fewer nats than this is always neu.
quality: # The quality gate blocks labels that break these limits.
  pos: # The allowed share of pos labels.
    min: 0.03
    max: 0.8
  neg: # The allowed share of neg labels.
    min: 0.01
    max: 0.5
  neu: # The allowed share of neu labels.
    min: 0.1
    max: 1.0
  min_rows: 50 # Each split needs at least this many labels.
  min_class_examples: 3 # The training split needs at least this many labels of each class.
  max_repository_share: 0.6 # No repository may have a larger share of all labels.
  min_answer_positive: 0.8 # At least this share of the control chunks that hold the answer must be pos.
base_model: # The model that is fine-tuned into the control-token judge.
  model: HuggingFaceTB/SmolLM2-135M # A Hugging Face id or a folder.
  revision: null # The model's commit, branch or tag. null means the latest.
  format: auto # The prompt format. auto recognises the supported model families by name.
  precision: auto # auto, bf16 or fp32. auto means bf16 where the hardware supports it.
train:
  judges: [light, tokens] # Any of light, tokens and tokens-batched. The first is served unless another beats it.
  proxy_tasks: 3000 # Unlabelled tasks used to pre-train the light judge. The keys below are for tokens.
  control_head: middle # output teaches the paper's control tokens. middle reads the answers off a middle layer.
  method: lora # full fine-tunes every weight, and lora trains low-rank adapters.
  lora_rank: 16
  tuned_layers: 10 # Only this many of the last layers are tuned, and what writes control tokens. null means all.
  epochs: 1
  learning_rate: 0.0003
  warmup: 0.05 # The learning rate warms up over this share of the steps.
  batch_size: 4 # The number of samples in one optimiser step.
  micro_batch_size: 1 # The number of samples in one forward pass.
  validations: 1 # Training is validated this often. The best weights are kept, and two misses in a row end it.
  validation_tasks: 500 # At most this many validation tasks are used for that.
  max_tokens: 4096 # The maximum length of a training sample.
  activation_tokens: 768 # A longer pass uses activation checkpointing to fit the same memory. 0 means always.
  control_weight: 2.0 # The loss weight of control tokens, relative to the target's tokens.
  enough_gain: 0.8 # <EC> follows the first pos chunk that has this share of the best chunk's gain.
  seed: 0
  deepspeed: null # zero2 or zero3 shards training over several processes. null uses one process.
filter:
  keep: best # best keeps the likeliest pos chunk, positive all of them, and non_negative neu too.
  min_legal_probability: 0.05 # With less probability on the legal control tokens, no chunk is used.
  thresholds: # A threshold that is null is tuned on validation data.
    more: 0.0 # Another chunk is judged while the probability that more context is needed is above this.
    pos: null # A chunk is pos if its probability of pos is above this.
    neg: null # Otherwise it is neg if its probability of neg is above this.
calibrate:
  min_examples: 10 # A threshold is tuned only with this many examples on each side. Otherwise it is 0.3.
  more_recall: 0.9 # The tuned threshold for more must allow this share of the needed retrievals.
  kept_tokens: 120 # A limit on the mean kept tokens per task. null keeps about as many chunks as are pos.
evaluate:
  split: test # The split to evaluate on. Use validation while tuning.
  max_new_tokens: null # The length limit of a completion. null means sample.max_target_tokens plus 8.
  self_generation: true # Add an arm in which the control-token model is its own generator.
  non_negative: false # Add an arm in which the filter keeps neu chunks too.
retrain:
  tasks: 100 # The agree command scores this many labelled tasks again with the new generator.
  min_kappa: 0.6 # The filter still holds for a new generator if the interval of Cohen's kappa is above this.
  max_drift: 0.15 # The limit on the KL divergence of the new label shares from the champion's, in nats.
promote: # The margins within which a challenger may replace the champion.
  exact_match: 4.0 # A challenger may lose this many percentage points of exact match.
  positive_precision: 8.0 # It may lose this many points of precision on pos chunks.
  negative_recall: 10.0 # It may lose this many points of recall on neg chunks.
  unit_tests: 5.0 # It may lose this many points of the unit tests' pass rate.
  tokens: 0.25 # It may add this share, plus 20 tokens, to the champion's cross-file tokens.
  latency: 0.25 # It may add this share, plus 10 ms, to the champion's time to first token.
  timed_tasks: 60 # The time to first token is measured on this many tasks.
  test_commands: {} # The command that runs each repository's unit tests, by repository name.
registry:
  model: null # The name of the MLflow model and experiment. null makes one up for this workspace.
runtime:
  device: auto # auto, cpu or cuda. auto uses a GPU if there is one.
  workers: null # The number of worker processes. null means one per core, or one per GPU.
  requests: 4 # The number of concurrent requests to a vLLM server.
  judge_server: null # The URL of a vLLM server that runs the control-token model for select, complete and serve.
  ray_address: null # The HOST:PORT of a Ray cluster to use in place of local processes.
  checkpoint_minutes: 5 # Training saves a checkpoint this often.
  launcher: [] # With train.deepspeed, a command that starts a Python module on several nodes. [] means this node.
