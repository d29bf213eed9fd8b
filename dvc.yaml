# The pipeline's only graph. `codefilter run` runs it as a Prefect flow; plain `dvc repro` works too, gates included.
#
# .codefilter/stage and .codefilter/src lead to the installed package, so a stage reruns when its code changes.
# Outputs that quote source code have `push: false`: remove it to send them to your DVC remote.
stages:
  resolve:
    desc: Pin what each source and model stands for today.
    cmd: test -e .codefilter/stage && exec .codefilter/stage resolve || exec "$DVC_ROOT"/.codefilter/stage resolve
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
      - ${src}/repository
      - ${src}/secrets
      - ${src}/languages.py
    outs:
      - data/snapshots: {push: false}

  dedup:
    cmd: .codefilter/stage dedup
    params: [dedup]
    deps:
      - data/snapshots
      - ${src}/stages/dedup.py
      - ${src}/corpus
      - ${src}/repository
      - ${src}/secrets
      - ${src}/languages.py
    outs:
      - data/duplicates

  split:
    cmd: .codefilter/stage split
    params: [split]
    deps:
      - data/resolved/sources.json
      - data/snapshots
      - data/duplicates
      - ${src}/stages/split.py
      - ${src}/runtime/storage.py
      - ${src}/corpus
      - ${src}/repository
      - ${src}/secrets
      - ${src}/languages.py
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
      - ${src}/gates.py
      - ${src}/verdicts.py
      - ${src}/corpus
      - ${src}/repository
      - ${src}/secrets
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
      - ${src}/runtime/storage.py
      - ${src}/tasks
      - ${src}/corpus/store.py
      - ${src}/repository
      - ${src}/secrets
      - ${src}/languages.py
    outs:
      - data/tasks: {push: false}

  retrieve:
    cmd: .codefilter/stage retrieve
    params: [controls, prompt]
    deps:
      - data/corpus
      - data/tasks
      - data/resolved/retriever.json
      - data/resolved/generator.json
      - ${src}/stages/retrieve.py
      - ${src}/labeling/candidates.py
      - ${src}/labeling/tables.py
      - ${src}/tasks/task.py
      - ${src}/corpus/store.py
      - ${src}/retrieval
      - ${src}/components.py
      - ${src}/pipeline/resolved.py
      - ${src}/runtime/storage.py
      - ${src}/generators
      - ${src}/prompts
      - ${src}/prompt_formats.py
      - ${src}/repository
      - ${src}/secrets
      - ${src}/languages.py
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
      - ${src}/labeling/scoring.py
      - ${src}/labeling/legacy_scores.py
      - ${src}/generators
      - ${src}/prompts
      - ${src}/prompt_formats.py
      - ${src}/labeling/tables.py
      - ${src}/tasks/task.py
      - ${src}/retrieval/chunks.py
      - ${src}/repository
      - ${src}/secrets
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
      - ${src}/tasks/task.py
      - ${src}/retrieval/chunks.py
      - ${src}/repository
      - ${src}/secrets
      - ${src}/languages.py
    outs:
      - data/labels

  quality:
    desc: A gate. Stop labels that are skewed, too few or broken.
    cmd: .codefilter/stage quality
    params: [quality]
    deps:
      - data/labels
      - ${src}/stages/quality.py
      - ${src}/labeling/quality.py
      - ${src}/gates.py
      - ${src}/verdicts.py
      - ${src}/labeling/tables.py
      - ${src}/tasks/task.py
      - ${src}/retrieval/chunks.py
      - ${src}/repository
      - ${src}/secrets
      - ${src}/languages.py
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
      - data/resolved/generator.json
      - data/resolved/base_model.json
      - ${src}/stages/train.py
      - ${src}/pipeline/resolved.py
      - ${src}/bundle
      - ${src}/gates.py
      - ${src}/verdicts.py
      - ${src}/tasks/sampling.py
      - ${src}/tasks/targets.py
      - ${src}/judges
      - ${src}/components.py
      - ${src}/retrieval
      - ${src}/labeling/tables.py
      - ${src}/tasks/task.py
      - ${src}/corpus/store.py
      - ${src}/generators
      - ${src}/prompts
      - ${src}/prompt_formats.py
      - ${src}/repository
      - ${src}/secrets
      - ${src}/languages.py
    outs:
      - models/trained: {push: false}

  calibrate:
    desc: Choose thresholds, and seal the bundle. Its provenance records every section that shaped it.
    cmd: .codefilter/stage calibrate
    params: [ingest, dedup, split, leakage, sample, retrieve, controls, prompt, label, quality, train, filter, calibrate]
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
      - ${src}/evaluation/calibration.py
      - ${src}/filtering
      - ${src}/bundle
      - ${src}/templates/card.md
      - ${src}/evaluation/intervals.py
      - ${src}/pipeline/resolved.py
      - ${src}/gates.py
      - ${src}/verdicts.py
      - ${src}/judges
      - ${src}/components.py
      - ${src}/retrieval
      - ${src}/labeling/tables.py
      - ${src}/tasks/task.py
      - ${src}/corpus/store.py
      - ${src}/generators
      - ${src}/prompts
      - ${src}/prompt_formats.py
      - ${src}/repository
      - ${src}/secrets
      - ${src}/languages.py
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
      - ${src}/evaluation
      - ${src}/filtering
      - ${src}/bundle
      - ${src}/verdicts.py
      - ${src}/templates/report.html
      - ${src}/starter
      - ${src}/labeling/impact.py
      - ${src}/labeling/legacy_scores.py
      - ${src}/labeling/scoring.py
      - ${src}/corpus/benchmarks.py
      - ${src}/tasks/records.py
      - ${src}/tasks/sampling.py
      - ${src}/tasks/targets.py
      - ${src}/judges
      - ${src}/components.py
      - ${src}/retrieval
      - ${src}/labeling/tables.py
      - ${src}/tasks/task.py
      - ${src}/corpus/store.py
      - ${src}/generators
      - ${src}/prompts
      - ${src}/prompt_formats.py
      - ${src}/repository
      - ${src}/secrets
      - ${src}/languages.py
    outs:
      - reports/predictions.parquet: {push: false}
      - reports/report.html: {push: false}
      - reports/evaluation.json
      - reports/charts
    metrics:
      - reports/metrics.json
    plots:
      - reports/plots/calibration.csv: {template: linear, x: predicted, y: observed}
      - reports/plots/label_shares.csv: {template: bar_horizontal, x: share, y: labels}
      - reports/plots/quality_against_tokens.csv: {template: scatter, x: tokens, y: exact_match}

vars:
  - src: .codefilter/src
  # A hash of each entry that codefilter wrote above, by which an upgrade tells your edits from its own.
  - codefilter:
      release: 0.1.0
      entries:
        resolve: 5782cd 7aa63f fa40ce bd8406 24345a 6b4236 141fe8 17042b
        ingest: 65a700 6514a9 ac07da cc83c7 c1a1d2 6cc463 4758bc 0d67a6 b4f8c9 8bae63
        dedup: 56dcb8 0ab400 dacaac def29f 6cc463 4758bc 0d67a6 b4f8c9 523255
        split: 152082 f4be21 cc83c7 dacaac 95ef82 eba185 ae5f28 6cc463 4758bc 0d67a6 b4f8c9 cb6c34
        leakage: 4b7d21 0e6578 cdf9d4 0ab400 dacaac 95ef82 de695f 41087b 5be58e 80aa2e 2bc427 6cc463 4758bc 0d67a6 b4f8c9 2329cd 246fea
        sample: 3f420c f02182 6089cf 852662 2b192a ae5f28 85d982 81f0fe 4758bc 0d67a6 b4f8c9 cb9a88
        retrieve: bc311d 3dd5be a5bb38 6089cf e13804 c72c95 a1a1f8 02e762 a458e3 32261c 0844bb 81f0fe aeeb2b c27aa5 9e46be ae5f28 5a75a0 c0e660 82b19f 4758bc 0d67a6 b4f8c9 66486b
        score: fdf3c6 a5bb38 fc2584 e13804 e687de a1a1f8 813290 fbca76 9c79ee 5a75a0 c0e660 82b19f 32261c 0844bb b10e96 4758bc 0d67a6 b4f8c9 0d2686
        label: cbe91e a59486 7ea817 250f20 705677 32261c 0844bb b10e96 4758bc 0d67a6 b4f8c9 21daa5
        quality: ad1516 86982a 433dee 979f00 ef0b83 d34bf9 80aa2e 2bc427 32261c 0844bb b10e96 4758bc 0d67a6 b4f8c9 1dd350
        train: d36830 a5bb38 f41c32 f02182 6089cf e13804 e687de 979f00 0a2004 c72c95 a1a1f8 ca5b60 e5f6ec 9e46be ee66d7 80aa2e 2bc427 0d174e 07fea4 e77bf9 c27aa5 aeeb2b 32261c 0844bb 81f0fe 5a75a0 c0e660 82b19f 4758bc 0d67a6 b4f8c9 6e207c
        calibrate: 81bfa1 84a46f 6514a9 0ab400 f4be21 cdf9d4 f02182 ad0e0e 3dd5be a5bb38 a59486 433dee f41c32 13a104 6ff604 59b56e dacaac 6089cf e13804 e687de 7ea817 979f00 852662 0a2004 c72c95 a1a1f8 ca5b60 bb594c 9fc204 3ea6d5 ee66d7 9fb55a 273ca5 9e46be 80aa2e 2bc427 e77bf9 c27aa5 aeeb2b 32261c 0844bb 81f0fe 5a75a0 c0e660 82b19f 4758bc 0d67a6 b4f8c9 d46b81
        evaluate: fa4cb4 7fc593 fc2584 2d2221 6089cf e13804 e687de 979f00 a1a1f8 57c687 808882 3ea6d5 ee66d7 2bc427 81666f 6d0a1a 705677 9c79ee fbca76 66785d c4a391 0d174e 07fea4 e77bf9 c27aa5 aeeb2b 32261c 0844bb 81f0fe 5a75a0 c0e660 82b19f 4758bc 0d67a6 b4f8c9 777f2b 64a560 831823 de163f 6e4b91 22f601 1269fb 7102d2
