# Tribunal's GitHub App. Replace review.example.com with the service's public address.
name: Tribunal
description: Reviews pull requests with a panel of model agents.
url: https://review.example.com
hook_attributes:
  url: https://review.example.com/webhook

# Anyone who could install a public App would spend your model budget.
public: false

default_events:
  - pull_request

default_permissions:
  # Report the Tribunal check, and read what CI says.
  checks: write
  # Fetch the code under review.
  contents: read
  # Read the issues that a pull request links to.
  issues: read
  # GitHub requires this of every App.
  metadata: read
  # Read the discussion, post reviews and dismiss the App's outdated ones.
  pull_requests: write
  # Read what CI says through commit statuses.
  statuses: read
