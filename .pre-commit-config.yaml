# The hooks run the versions that pyproject.toml pins. Install with `uv run pre-commit install`.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: uv run ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: uv run ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: uv run mypy
        language: system
        files: ^(app|worker|migrations)/.*\.py$|^pyproject\.toml$
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: uv run lint-imports
        language: system
        files: ^(app|worker)/.*\.py$|^pyproject\.toml$
        pass_filenames: false
