# Save this as .github/workflows/tribunal.yml, replace OWNER, and add the secret ANTHROPIC_API_KEY.
# To gate merges, require the status `Tribunal`, never this job: GitHub counts a skipped job as passed.
name: Review

on:
  pull_request:
    # `edited` is for a change of the base branch.
    types: [opened, synchronize, reopened, ready_for_review, edited]

permissions:
  contents: read
  pull-requests: write
  statuses: write
  # These two only give the agents context: what CI says, and linked issues.
  checks: read
  issues: read

jobs:
  review:
    # A fork's run gets no secrets and cannot write. Its pull request has no status, and so cannot pass a required one.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && !github.event.pull_request.draft
      && (github.event.action != 'edited' || github.event.changes.base)
    runs-on: ubuntu-latest
    timeout-minutes: 60
    concurrency:
      group: tribunal-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    steps:
      # It fetches the code itself, and runs none of it.
      - uses: OWNER/tribunal@v0.1.0
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
