# The least that the chart accepts.
image: { repository: tribunal }
existingSecret: tribunal
settings: |
  [github]
  app_id = 1234
  private_key_file = "secrets/app.pem"
  webhook_secret_file = "secrets/webhook-secret"

  [models.default]
  provider = "anthropic"
  model = "claude-sonnet-5-5"
  api_key_file = "secrets/model-key"
