# A GitHub workflow that judges each pull request by the contract and the tests of its base branch.
# Copy it to .github/workflows/, and set the repository variable TRUELOOP_SOURCE to a wheel or git URL of trueloop.
name: trueloop
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-22.04 # Later images restrict user namespaces, so the sandbox does not start there.
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: sudo apt-get install -y bubblewrap && pipx install --python python3.12 "$SOURCE"
        env:
          SOURCE: ${{ vars.TRUELOOP_SOURCE }}
      # Install the project's own dependencies here, or in the contract's `setup`.
      - run: trueloop check --base "origin/$GITHUB_BASE_REF" --markdown "$GITHUB_STEP_SUMMARY" --junit "$RUNNER_TEMP/trueloop.xml"
