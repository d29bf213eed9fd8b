# The pipeline's only graph. `codefilter run` runs it as a Prefect flow; plain `dvc repro` works too, gates included.
#
# .codefilter/stage and .codefilter/src lead to the installed package, so a stage reruns when its code changes.
# Outputs that quote source code have `push: false`: remove it to send them to your DVC remote.
vars:
  - src: .codefilter/src

stages:
  resolve:
    desc: Pin what each source and model stands for today.
    cmd: .codefilter/stage resolve
    always_changed: true
    outs:
      - data/resolved/sources.json: {cache: false, persist: true}
      - data/resolved/benchmarks.json: {cache: false, persist: true}
      - data/resolved/retriever.json: {cache: false, persist: true}
      - data/resolved/generator.json: {cache: false, persist: true}
      - data/resolved/base_model.json: {cache: false, persist: true}

  ingest:
    cmd: .codefilter/stage ingest
    params: [ingest, dedup.fork_share]
    deps:
      - data/resolved/sources.json
      - ${src}/stages/ingest.py
      - ${src}/corpus
      - ${src}/languages.py
      - ${src}/redaction.py
    outs:
      - data/snapshots: {push: false}

  dedup:
    cmd: .codefilter/stage dedup
    params: [dedup]
    deps:
      - data/snapshots
      - ${src}/stages/dedup.py
      - ${src}/corpus
      - ${src}/languages.py
    outs:
      - data/duplicates

  split:
    cmd: .codefilter/stage split
    params: [split]
    deps:
      - data/snapshots
      - data/duplicates
      - ${src}/stages/split.py
      - ${src}/storage.py
      - ${src}/corpus
    outs:
      - data/splits.json: {cache: false, persist: true}

  leakage:
    desc: A gate. Remove what overlaps across splits or with a benchmark, and check that nothing is left.
    cmd: .codefilter/stage leakage
    params: [leakage, dedup]
    deps:
      - data/snapshots
      - data/duplicates
      - data/splits.json
      - data/resolved/benchmarks.json
      - ${src}/stages/leakage.py
      - ${src}/corpus
      - ${src}/gates.py
      - ${src}/languages.py
    outs:
      - data/corpus: {push: false}
      - data/gates/leakage.json

  sample:
    cmd: .codefilter/stage sample
    params: [sample]
    deps:
      - data/corpus
      - data/gates/leakage.json
      - ${src}/stages/sample.py
      - ${src}/storage.py
      - ${src}/tasks/sampling.py
      - ${src}/tasks/targets.py
      - ${src}/tasks/task.py
      - ${src}/languages.py
      - ${src}/syntax.py
    outs:
      - data/tasks: {push: false}

  retrieve:
    cmd: .codefilter/stage retrieve
    params: [controls, prompt.chunk_tokens]
    deps:
      - data/corpus
      - data/tasks
      - data/resolved/retriever.json
      - ${src}/stages/retrieve.py
      - ${src}/storage.py
      - ${src}/tasks/task.py
      - ${src}/retrieval
      - ${src}/labeling/candidates.py
      - ${src}/labeling/tables.py
      - ${src}/languages.py
      - ${src}/syntax.py
    outs:
      - data/candidates: {push: false}

  score:
    cmd: .codefilter/stage score
    params: [prompt, sample.max_target_tokens]
    deps:
      - data/tasks
      - data/candidates
      - data/resolved/generator.json
      - ${src}/stages/score.py
      - ${src}/tasks/task.py
      - ${src}/generators
      - ${src}/labeling/scoring.py
      - ${src}/labeling/tables.py
      - ${src}/languages.py
    outs:
      - data/scores

  label:
    cmd: .codefilter/stage label
    params: [label]
    deps:
      - data/scores
      - ${src}/stages/label.py
      - ${src}/labeling/impact.py
      - ${src}/labeling/tables.py
    outs:
      - data/labels

  quality:
    desc: A gate. Stop labels that are skewed, too few or broken.
    cmd: .codefilter/stage quality
    params: [quality]
    deps:
      - data/labels
      - ${src}/stages/quality.py
      - ${src}/labeling
      - ${src}/gates.py
    outs:
      - data/gates/quality.json

  train:
    cmd: .codefilter/stage train
    params: [prompt, train, sample]
    deps:
      - data/corpus
      - data/tasks
      - data/candidates
      - data/labels
      - data/gates/quality.json
      - data/resolved/retriever.json
      - data/resolved/base_model.json
      - ${src}/stages/train.py
      - ${src}/stages/train_tokens.py
      - ${src}/training
      - ${src}/filtering
      - ${src}/generators
      - ${src}/retrieval
      - ${src}/tasks/sampling.py
      - ${src}/tasks/targets.py
      - ${src}/tasks/task.py
      - ${src}/labeling/tables.py
      - ${src}/languages.py
      - ${src}/syntax.py
    outs:
      - models/trained: {push: false}

  calibrate:
    desc: Choose thresholds, and seal the bundle. Its provenance records every section that shaped the model.
    cmd: .codefilter/stage calibrate
    params: [calibrate, filter, train, quality, label, prompt, controls, retrieve, sample, leakage, split, dedup, ingest]
    deps:
      - models/trained
      - data/snapshots
      - data/corpus
      - data/tasks
      - data/candidates
      - data/scores
      - data/labels
      - data/gates/leakage.json
      - data/gates/quality.json
      - data/resolved/retriever.json
      - data/resolved/generator.json
      - data/resolved/base_model.json
      - ${src}/stages/calibrate.py
      - ${src}/tasks/task.py
      - ${src}/bundle
      - ${src}/training
      - ${src}/filtering
      - ${src}/generators
      - ${src}/labeling/tables.py
      - ${src}/languages.py
      - ${src}/templates/card.md
    outs:
      - models/filter

  evaluate:
    cmd: .codefilter/stage evaluate
    params: [evaluate, sample.max_target_tokens]
    deps:
      - models/filter
      - data/corpus
      - data/tasks
      - data/candidates
      - data/labels
      - data/resolved/generator.json
      - ${src}/stages/evaluate.py
      - ${src}/tasks/task.py
      - ${src}/evaluation
      - ${src}/training/calibration.py
      - ${src}/bundle
      - ${src}/filtering
      - ${src}/generators
      - ${src}/labeling/tables.py
      - ${src}/retrieval
      - ${src}/languages.py
      - ${src}/syntax.py
      - ${src}/templates/report.html
    outs:
      - reports/predictions.parquet: {push: false}
      - reports/report.html: {push: false}
    metrics:
      - reports/evaluation.json
