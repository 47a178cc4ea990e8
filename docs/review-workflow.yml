# Reviews a study's pull requests on GitHub Actions. Copy it to .github/workflows/review.yml.
# Set the repository variable SCORELINE to what pip should install: the version that the team uses.
# The runner must be able to read the study's DVC remote; add its DVC plugin and credentials.
name: review
on: pull_request

permissions:
  contents: read
  pull-requests: write

defaults:
  run:
    # Naming bash turns on pipefail, so `tee` cannot hide a failed comparison.
    shell: bash

jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        env:
          SCORELINE: ${{ vars.SCORELINE }}
        run: pip install "$SCORELINE"
      - name: Bring the results up to date
        run: |
          dvc pull --allow-missing
          dvc repro
      - name: Compare with the base branch
        env:
          BASE: origin/${{ github.base_ref }}
        run: scoreline compare "$BASE" --fail-if-worse | tee review.md "$GITHUB_STEP_SUMMARY"
      - name: Post the verdict
        if: ${{ !cancelled() && hashFiles('review.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file review.md
