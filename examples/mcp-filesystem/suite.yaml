# The reference MCP filesystem server. Run `npm install` here, then `trueloop eval suite.yaml`.
name: mcp-filesystem
target:
  # The server may touch one new temporary folder, which goes when the server does.
  mcp: >-
    room=$(mktemp -d) && trap 'rm -rf "$room"' EXIT && trap exit TERM &&
    PATH="$PWD/node_modules/.bin:$PATH" mcp-server-filesystem "$room"
cases: cases.yaml
repeats: 2
