name: Tribunal
description: Reviews a pull request with model agents, and posts a review, a commit status and a job summary.

inputs:
  version:
    description: The release to install, as vX.Y.Z. By default it is the tag that `uses` names.
  sha256:
    description: The SHA-256 of that release's SHA256SUMS file, from its release notes.
  releases:
    description: Where the releases are. By default, in this Action's repository on github.com.
  token:
    description: A token that may read contents, and write pull requests and commit statuses.
    default: ${{ github.token }}
  pull-request:
    description: The number of the pull request.
    default: ${{ github.event.pull_request.number }}
  args:
    description: Further flags for `tribunal review`, separated by spaces, such as `--fail-on important`.

outputs:
  sarif:
    description: The path of a SARIF file with the findings.
    value: ${{ steps.review.outputs.sarif }}

# Inputs reach the scripts as variables, so that none can become part of a script.
runs:
  using: composite
  steps:
    - name: Install Tribunal
      shell: bash
      env:
        ACTION_PATH: ${{ github.action_path }}
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        RELEASES: ${{ inputs.releases }}
      run: |
        version=${VERSION:-$ACTION_REF}
        if [[ ! $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]]; then
          # The Action was named by a commit or a branch, whose files say which release they belong to.
          version=${VERSION:-v$(sed -n 's/^version = "\(.*\)"$/\1/p' "$ACTION_PATH/Cargo.toml" | head -n 1)}
        fi
        sh "$ACTION_PATH/install.sh" --version "$version" --dir "$RUNNER_TEMP/tribunal/bin" \
          --releases "${RELEASES:-https://github.com/$ACTION_REPOSITORY/releases}" ${SHA256:+--sha256 "$SHA256"} >/dev/null

    # Without the ledger, the whole change is reviewed again.
    - name: Restore the ledger
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/tribunal/state
        key: tribunal-${{ inputs.pull-request }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: tribunal-${{ inputs.pull-request }}-

    - name: Review
      id: review
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ inputs.pull-request }}
        ARGS: ${{ inputs.args }}
      run: |
        if [ -z "$PULL_REQUEST" ]; then
          echo "::error::This event has no pull request. Run the Action on pull_request, or set its input pull-request."
          exit 2
        fi
        read -r -d '' -a args <<<"$ARGS" || true
        folder=$RUNNER_TEMP/tribunal
        status=0
        XDG_STATE_HOME=$folder/state "$folder/bin/tribunal" review --post "$GITHUB_REPOSITORY#$PULL_REQUEST" \
          --incremental --format sarif "${args[@]}" >"$folder/review.sarif" || status=$?
        if [ -s "$folder/review.sarif" ]; then echo "sarif=$folder/review.sarif" >>"$GITHUB_OUTPUT"; fi
        exit "$status"

    - name: Save the ledger
      if: ${{ always() && steps.review.outputs.sarif != '' }}
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/tribunal/state
        key: tribunal-${{ inputs.pull-request }}-${{ github.run_id }}-${{ github.run_attempt }}
