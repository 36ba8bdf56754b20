name: DPPFL conformance
description: Check an implementation of DPPFL, in any language, against the specification.

inputs:
  command:
    description: Starts the adapter. It is split into words, with quotes, and no shell runs it.
    required: true
  role:
    description: client, member, coordinator or ledger, to check a live program and not an adapter.
    default: ""
  options:
    description: Options of `dppfl-conformance run` or `live`, split in the same way.
    default: ""
  working-directory:
    description: Where the adapter runs, and where relative paths start.
    default: "."

runs:
  using: composite
  steps:
    # The suite gets a Python of its own, so that the adapter keeps the job's.
    - uses: actions/setup-python@v6
      id: python
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install the suite
      shell: bash
      env:
        DPPFL_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$DPPFL_PYTHON" -I -m venv "$RUNNER_TEMP/dppfl"
        "$RUNNER_TEMP/dppfl/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    - name: Run the suite
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        DPPFL_COMMAND: ${{ inputs.command }}
        DPPFL_ROLE: ${{ inputs.role }}
        DPPFL_OPTIONS: ${{ inputs.options }}
      run: |
        exec "$RUNNER_TEMP/dppfl/bin/python" -I -m dppfl_conformance.action
