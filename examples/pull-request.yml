# A GitHub workflow that judges each pull request by the contract and the tests of its base branch.
# Copy it to .github/workflows/, and in the last step name the repository and the commit of trueloop that you use.
name: trueloop
on: pull_request
permissions:
  contents: read
  pull-requests: write # For the comment with the verdict. Without one, read is enough.
jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }} # The commit that reviewers approve. trueloop merges it itself.
          fetch-depth: 0
          persist-credentials: false
      # Set up the project's toolchain here. Install its dependencies in the contract's `setup`, which is sandboxed.
      - uses: OWNER/trueloop@COMMIT
        with:
          prove: true
