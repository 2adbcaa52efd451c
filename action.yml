name: trueloop
description: Judge a pull request by the contract and the tests of its base branch. It needs an Ubuntu runner.
inputs:
  contract:
    description: The contract's file, if it is not trueloop.yaml.
    default: ""
  prove:
    description: Whether the change's tests have to show it, as with `--prove`. Each gap becomes an annotation.
    default: "false"
  comment:
    description: "Whether to keep the verdict in one comment on the pull request. It needs `pull-requests: write`."
    default: "true"
  token:
    description: Reads the pull request's reviews, and writes the comment. No check gets it.
    default: ${{ github.token }}
outputs:
  verdict:
    description: done, review or not_done. It is empty if there could be no verdict.
    value: ${{ steps.check.outputs.verdict }}
  junit:
    description: The path of the verdict as JUnit XML.
    value: ${{ runner.temp }}/trueloop.xml
runs:
  using: composite
  # Only the check starts in the checkout, where Python would import the pull request's files.
  steps:
    - name: Read the maintainers' approvals
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        GH_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        QUERY: |
          query($owner: String!, $name: String!, $number: Int!) {
            repository(owner: $owner, name: $name) {
              pullRequest(number: $number) {
                author { login }
                latestOpinionatedReviews(first: 100, writersOnly: true) {
                  nodes { state body author { login } editor { login } commit { oid } }
                }
              }
            }
          }
        # Anybody with write access can edit another's review, so one that another has edited does not count.
        APPROVALS: |
          .data.repository.pullRequest as $pull
          | [$pull.latestOpinionatedReviews.nodes[]
            | select(.state == "APPROVED" and .commit and .author and .author != $pull.author)
            | select((.editor // .author) == .author)
            | {by: .author.login, commit: .commit.oid, text: .body}]
      run: |
        gh api graphql -f query="$QUERY" -f owner="${GITHUB_REPOSITORY%/*}" -f name="${GITHUB_REPOSITORY#*/}" \
          -F number="${NUMBER:?this action runs on pull requests only}" --jq "$APPROVALS" > trueloop-approvals.json
    - name: Set up the sandbox
      shell: bash
      working-directory: ${{ runner.temp }}
      run: |
        command -v bwrap || { sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap; }
        starts() { bwrap --unshare-user --unshare-pid --unshare-net --ro-bind / / true; }
        # From 24.04, Ubuntu lets only programs with such a profile use user namespaces.
        if ! starts 2>/dev/null; then
          printf '%s\n' 'abi <abi/4.0>,' 'include <tunables/global>' \
            'profile bwrap /usr/bin/bwrap flags=(unconfined) {' '  userns,' '}' | sudo tee /etc/apparmor.d/bwrap
          sudo apparmor_parser -r /etc/apparmor.d/bwrap
        fi
        starts # Without it, the pull request's code could write its own verdict.
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install trueloop
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv trueloop-venv
        trueloop-venv/bin/pip install --quiet --constraint "$GITHUB_ACTION_PATH/requirements.lock" "$GITHUB_ACTION_PATH"
    - name: Check
      id: check
      shell: bash
      env:
        CONTRACT: ${{ inputs.contract }}
        PROVE: ${{ inputs.prove == 'true' && '--prove' || '' }}
      run: |
        code=0
        "$RUNNER_TEMP/trueloop-venv/bin/trueloop" check --base "refs/remotes/origin/$GITHUB_BASE_REF" \
          --approvals "$RUNNER_TEMP/trueloop-approvals.json" --markdown "$RUNNER_TEMP/trueloop.md" \
          --junit "$RUNNER_TEMP/trueloop.xml" ${PROVE:+"$PROVE"} -- ${CONTRACT:+"$CONTRACT"} || code=$?
        if [ -f "$RUNNER_TEMP/trueloop.md" ]; then cat "$RUNNER_TEMP/trueloop.md" >> "$GITHUB_STEP_SUMMARY"; fi
        verdicts=([0]="done" [1]="not_done" [3]="review")
        echo "verdict=${verdicts[code]-}" >> "$GITHUB_OUTPUT"
        if [ "$code" = 3 ]; then
          echo "::notice::To accept the doubts, approve with a line 'waive ID ID: why', and run this job again."
        fi
        exit "$code"
    - name: Keep the comment up to date
      if: ${{ !cancelled() && inputs.comment == 'true' && steps.check.outcome != 'skipped' }}
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        GH_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        COMMIT: ${{ github.event.pull_request.head.sha }}
        MARK: "<!-- trueloop: ${{ github.job }} ${{ inputs.contract }} -->"
        # Anybody can write the mark, so only a comment of the token's own is taken for ours.
        OURS: |
          [.comments[] | select(.viewerDidAuthor and (.body | startswith(env.MARK)))]
          | last | .url // "" | sub(".*#issuecomment-"; "")
      run: |
        [ -f trueloop.md ] || printf '## trueloop: no verdict\n\nThe log of the job says why.\n' > trueloop.md
        {
          printf '%s\nOf %s.\n\n' "$MARK" "$COMMIT"
          LC_ALL=C awk '(size += length + 1) < 60000' trueloop.md # GitHub's limit is 65,536 characters.
        } > trueloop-comment.md
        post() {
          id=$(gh pr view "$NUMBER" --repo "$GITHUB_REPOSITORY" --json comments --jq "$OURS") || return
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "repos/$GITHUB_REPOSITORY/issues/comments/$id" -F body=@trueloop-comment.md
          else
            gh api --silent --method POST "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" -F body=@trueloop-comment.md
          fi
        }
        # A fork's token cannot write. The job's summary has the verdict all the same.
        post || echo "::notice::No comment was written. That needs 'pull-requests: write', which a fork never gets."
