# Each source is a folder, a git URL (URL@REVISION), a pinned wheel, a Stack-style .jsonl or .parquet file, or a list
# of sources. A relative path starts at the folder of this file. To give options, write an entry as:
#   - source: ../../my-project
#     split: test
sources:
  - anyio==4.6.2.post1
  - arrow==1.3.0
  - attrs==24.2.0
  - cattrs==24.1.2
  - click==8.1.7
  - flake8==7.1.1
  - flask==3.0.3
  - h11==0.14.0
  - h2==4.1.0
  - httpcore==1.0.6
  - httpx==0.27.2
  - jinja2==3.1.4
  - jsonschema==4.23.0
  - loguru==0.7.2
  - markdown-it-py==3.0.0
  - markdown==3.7
  - marshmallow==3.22.0
  - mistune==3.0.2
  - pluggy==1.5.0
  - requests==2.32.3
  - sqlparse==0.5.1
  - starlette==0.40.0
  - structlog==24.4.0
  - tenacity==9.0.0
  - tinydb==4.8.2
  - tomlkit==0.13.2
  - typer==0.12.5
  - urllib3==2.2.3
  - uvicorn==0.32.0
  - werkzeug==3.0.4
