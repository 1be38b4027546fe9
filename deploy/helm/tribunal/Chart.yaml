apiVersion: v2
name: tribunal
description: A self-hosted GitHub App that reviews pull requests with a panel of model agents
type: application
version: 0.1.0
appVersion: 0.1.0
