import { GIT } from "../git-server.js";
import { ALLOW_CACHES, ALLOW_GIT, ALLOW_REGISTRY, type Exclusion, type Job, sh } from "../job.js";
import { TOOLCHAINS } from "../machine.js";
import { REGISTRY } from "../registry.js";
import { micromamba, pip, pyenv, uv, uvTool } from "./tools.js";

const METADATA =
  '[project]\nname = "app"\nversion = "1.0"\ndescription = "An app"\nrequires-python = ">=3.11"\n';
const PROJECT = {
  ".gitignore": ".venv\n__pycache__\ndist\n",
  "pyproject.toml": `${METADATA}dependencies = []\n\n[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n`,
  "app.py": "from greeting import TEXT\n\nLOUD = TEXT.upper()\n",
  "test_app.py": 'import app\n\n\ndef test_loud():\n    assert app.LOUD == "HELLO"\n',
};

const POETRY_PROJECT = {
  ...PROJECT,
  "pyproject.toml": `${METADATA}\n[tool.poetry]\npackage-mode = false\n\n[[tool.poetry.source]]\nname = "company"\nurl = "${REGISTRY}/pypi/simple"\n`,
};

const PRE_COMMIT_PROJECT = {
  ".pre-commit-config.yaml": `repos:\n  - repo: ${GIT}/hooks.git\n    rev: v1\n    hooks:\n      - id: trim\n`,
  "~/hooks/.pre-commit-hooks.yaml":
    "- { id: trim, name: trim, entry: trim, language: python, types: [text] }\n",
  "~/hooks/pyproject.toml": `${PROJECT["pyproject.toml"]}\n[project.scripts]\ntrim = "app:main"\n`,
  "~/hooks/app.py": sh`import pathlib, re, sys

def main():
    for path in map(pathlib.Path, sys.argv[1:]):
        path.write_text(re.sub(r" +\n", "\n", path.read_text()))
`,
};
const PUBLISH_HOOKS = "(cd ~/hooks; git init -q; commit hooks; git tag v1; publish; git push -q --tags)";
const COMMIT_THROUGH_HOOK = sh`
  echo 'text  ' > notes.txt; git add .
  git commit -m notes && exit 9
  git commit -am notes; grep -x text notes.txt`;

const BYTECODE: Exclusion = {
  paths: /\.pyc$/,
  because: "Bytecode holds the time at which its source was written.",
};
const UV_BUILD: Exclusion = {
  paths: /\/app-1\.0\.dist-info\/(uv_cache\.json|RECORD)$/,
  because: "uv notes the project's change time, and RECORD holds the hash of that note.",
};
const CONDA_HISTORY: Exclusion = {
  paths: /\/conda-meta\/history$/,
  because: "It holds the time of each command.",
};

export const PYTHON_JOBS: Job[] = [
  {
    name: "pip installs into a new venv from the index in pip.conf",
    tools: [pip],
    files: PROJECT,
    script:
      "python3 -m venv .venv; . .venv/bin/activate; pip install greeting -e .; greet; python -c 'import app'",
    flags: ALLOW_REGISTRY,
    afterwards: ".venv/bin/greet",
    exclusions: [BYTECODE],
  },
  {
    name: "pyenv selects Python, with a package and a script that pip installed outside",
    tools: [pyenv],
    files: { ...PROJECT, ".python-version": "3.12.15\n" },
    setup: "pip install -q --user greeting",
    script: sh`
      eval "$(pyenv init - bash)"
      python -c 'import app, sys; print(sys.prefix)' | grep /.pyenv/versions/
      greet; pyenv versions; pip download greeting --dest wheels`,
    flags: ALLOW_REGISTRY,
    exclusions: [BYTECODE],
  },
  {
    name: "uv adds, tests and builds with its own Python, and the venv works outside",
    tools: [uv],
    files: PROJECT,
    script:
      "uv add greeting; uv add --dev pytest; uv run pytest; SOURCE_DATE_EPOCH=1700000000 uv build --wheel",
    flags: ALLOW_REGISTRY,
    afterwards: "uv run --offline greet",
    afterApply: "uv run --no-sync greet",
    exclusions: [BYTECODE, UV_BUILD],
  },
  {
    name: "a venv made outside links to uv's Python",
    tools: [uv],
    files: PROJECT,
    setup: "uv add -q greeting pytest; commit deps",
    script: "realpath .venv/bin/python | grep /uv/python/; .venv/bin/python -m pytest",
    exclusions: [BYTECODE],
  },
  {
    name: "uv syncs offline from the user's cache",
    tools: [uv],
    files: PROJECT,
    setup: "uv add -q greeting; commit deps; rm -r .venv",
    script: "uv sync --offline; uv run --offline greet",
    flags: ALLOW_CACHES,
    exclusions: [BYTECODE, UV_BUILD],
  },
  {
    name: "ruff, installed as a uv tool, formats; uvx runs another tool",
    tools: [uv, uvTool("ruff")],
    files: { "messy.py": "import os\nx = { 'a':1 }\n" },
    script: "ruff check --fix; ruff format; uvx --from greeting greet; git commit -am format",
    flags: ALLOW_REGISTRY,
    exclusions: [{ paths: /\.ruff_cache\/[\d.]+\/\d+$/, because: "Ruff's cache holds the files' times." }],
  },
  {
    name: "Poetry adds a dependency, with the venv in the project as the user's settings ask",
    tools: [uv, uvTool("poetry")],
    files: { ...POETRY_PROJECT, "~/.config/pypoetry/config.toml": "[virtualenvs]\nin-project = true\n" },
    script: "poetry add greeting; poetry run greet",
    flags: ALLOW_REGISTRY,
    afterwards: ".venv/bin/greet",
    exclusions: [
      BYTECODE,
      { paths: /\/pip-[\d.]+dist-info\/RECORD$/, because: "virtualenv lists pip's files in a random order." },
    ],
  },
  {
    name: "Poetry uses the venv that it made in the user's cache",
    tools: [uv, uvTool("poetry")],
    files: POETRY_PROJECT,
    setup: "poetry add -q greeting; commit deps",
    script: "poetry run greet",
    flags: ALLOW_CACHES,
  },
  {
    name: "micromamba creates an environment from the channel in ~/.condarc",
    tools: [micromamba],
    files: { ".gitignore": "env\n", "environment.yml": "dependencies: [greeting]\n" },
    script: "micromamba create -y -p ./env -f environment.yml; micromamba run -p ./env greet",
    flags: ALLOW_REGISTRY,
    afterwards: "micromamba run -p ./env greet",
    exclusions: [CONDA_HISTORY],
  },
  {
    name: "micromamba activates a named environment that was made outside",
    tools: [micromamba],
    setup: "micromamba create -qy -n app greeting",
    script: sh`
      micromamba run -n app greet > greeting.txt
      set +u; eval "$(micromamba shell hook --shell bash)"; micromamba activate app; greet`,
  },
  {
    name: "a pre-commit hook that was installed outside fixes a file offline",
    tools: [pip, uv, uvTool("pre-commit")],
    files: PRE_COMMIT_PROJECT,
    setup: `${PUBLISH_HOOKS}; pre-commit install --install-hooks`,
    script: COMMIT_THROUGH_HOOK,
    flags: ALLOW_CACHES,
  },
  {
    name: "pre-commit fetches and builds a hook's environment",
    tools: [pip, uv, uvTool("pre-commit")],
    files: PRE_COMMIT_PROJECT,
    setup: `${PUBLISH_HOOKS}; pre-commit install`,
    script: COMMIT_THROUGH_HOOK,
    flags: [...ALLOW_GIT, ...ALLOW_REGISTRY],
  },
  {
    name: "pip installs a package into pyenv's Python, and uv installs a tool",
    tools: [pyenv, { ...uv, install: `cp ${TOOLCHAINS}/programs/prefix/bin/uv ~/.local/bin` }],
    script: "pip install greeting; greet > greeting.txt; uv tool install ruff; ruff --version > ruff.txt",
    flags: ALLOW_REGISTRY,
  },
];
