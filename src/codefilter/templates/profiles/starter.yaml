# The filter that ships in the package. `make starter` builds it.
ingest:
  languages: [python, java, typescript, tsx, javascript, go, rust, csharp, c, cpp]
  # Of Go's own library, a few packages are enough.
  exclude: [/go/misc/, "/go/src/*", "!/go/src/archive/", "!/go/src/database/", "!/go/src/encoding/"]
split: {train: 0.7, validation: 0.3, test: 0}
sample:
  tasks: {train: 130, validation: 70, test: 12}
  kinds: {line: 0.5, api: 0.5, chunk: 0, function: 0}
  nothing_below: 0.25
retrieve: {retriever: aligned, edited_file: true, top_k: 5}
prompt: {chunk_style: code}
filter:
  keep: best
  thresholds: {more: 0}
controls: {share: 0.1}
quality:
  pos: {min: 0.03, max: 0.8}
  neu: {min: 0.1, max: 1}
train: {judges: [light], proxy_tasks: 6000}
calibrate: {kept_tokens: 140}
