"""Puts the denoiser between an agent and its tools. Nothing here runs until the user installs it."""

import sys

# An agent's PATH may lack this environment. -P keeps a project's own files from shadowing our imports.
CODEFILTER = (sys.executable, "-P", "-m", "codefilter")
