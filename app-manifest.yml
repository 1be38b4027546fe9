# Tribunal's GitHub App. Replace review.example.com with the service's public address.
name: Tribunal
description: Reviews pull requests with a panel of model agents.
url: https://review.example.com
hook_attributes:
  url: https://review.example.com/webhook

# Anyone who could install a public App would spend your model budget.
public: false

default_events:
  # Commands, mentions and replies, in the conversation and in review threads.
  - issue_comment
  - pull_request_review_comment
  # Resolving a finding's thread dismisses it.
  - pull_request_review_thread
  # A merge queue wants the check on a commit of its own.
  - merge_group
  - pull_request
  # Renames, transfers and deletions.
  - repository

default_permissions:
  # Report the Tribunal check, and read what CI says.
  checks: write
  # Fetch the code under review. With `write`, the App can also push fixes and resolve the threads of fixed
  # findings, and its approvals count towards required reviews.
  contents: read
  # Read the issues that a pull request links to, and hear comments.
  issues: read
  # Hear of merge groups.
  merge_queues: read
  # GitHub requires this of every App.
  metadata: read
  # Read the discussion, post reviews and dismiss the App's outdated ones.
  pull_requests: write
  # Read what CI says through commit statuses.
  statuses: read
