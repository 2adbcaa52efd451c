# Trials run side by side, so each names its files after its own {{trace_id}}.
- id: write-then-read
  family: files
  input: Hello, world
  steps:
    - {tool: write_file, args: {path: "{{trace_id}}.txt", content: "{{input}}"}}
    - {tool: read_text_file, args: {path: "{{trace_id}}.txt"}}
  expected: Hello, world

- id: chinese-name-and-text
  family: files
  steps:
    - {tool: write_file, args: {path: "条款-{{trace_id}}.txt", content: 等待期为九十天}}
    - {tool: read_text_file, args: {path: "条款-{{trace_id}}.txt"}}
  expected: 等待期为九十天

- id: overwrite
  family: files
  steps:
    - {tool: write_file, args: {path: "{{trace_id}}.txt", content: a long first version}}
    - {tool: write_file, args: {path: "{{trace_id}}.txt", content: short}}
    - {tool: read_text_file, args: {path: "{{trace_id}}.txt"}}
  expected: short

- id: copy-the-first-lines
  family: files
  steps:
    - {tool: write_file, args: {path: "{{trace_id}}.txt", content: "one\ntwo\nthree\n"}}
    - {tool: read_text_file, args: {path: "{{trace_id}}.txt", head: 2}, as: top}
    - {tool: write_file, args: {path: "{{trace_id}}-copy.txt", content: "{{top}}"}}
    - {tool: read_text_file, args: {path: "{{trace_id}}-copy.txt"}}
  expected: "one\ntwo"

- id: size-in-bytes
  family: files
  steps:
    - {tool: write_file, args: {path: "{{trace_id}}.txt", content: 保险}}
    - {tool: get_file_info, args: {path: "{{trace_id}}.txt"}}
  score: [{regex: "(?m)^size: 6$"}]

- id: edit
  family: edits
  steps:
    - {tool: write_file, args: {path: "{{trace_id}}.ini", content: "port = 80\nhost = here\n"}}
    - tool: edit_file
      args: {path: "{{trace_id}}.ini", edits: [{oldText: port = 80, newText: port = 443}]}
      expect: +port = 443
    - {tool: read_text_file, args: {path: "{{trace_id}}.ini"}}
  expected: "port = 443\nhost = here\n"

- id: dry-run-changes-nothing
  family: edits
  steps:
    - {tool: write_file, args: {path: "{{trace_id}}.txt", content: "before\n"}}
    - tool: edit_file
      args: {path: "{{trace_id}}.txt", edits: [{oldText: before, newText: after}], dryRun: true}
      expect: +after
    - {tool: read_text_file, args: {path: "{{trace_id}}.txt"}}
  expected: "before\n"

- id: half-an-edit-is-not-kept
  family: edits
  steps:
    - {tool: write_file, args: {path: "{{trace_id}}.txt", content: "red\n"}}
    - tool: edit_file
      args: {path: "{{trace_id}}.txt", edits: [{oldText: red, newText: green}, {oldText: absent, newText: blue}]}
      error: true
    - {tool: read_text_file, args: {path: "{{trace_id}}.txt"}}
  expected: "red\n"

- id: list-a-folder
  family: folders
  steps:
    - {tool: create_directory, args: {path: "{{trace_id}}"}}
    - {tool: create_directory, args: {path: "{{trace_id}}/drafts"}}
    - {tool: write_file, args: {path: "{{trace_id}}/notes.md", content: ""}}
    - {tool: list_directory, args: {path: "{{trace_id}}"}}
  score: [{contains: ["[DIR] drafts", "[FILE] notes.md"]}]

- id: tree
  family: folders
  steps:
    - {tool: create_directory, args: {path: "{{trace_id}}"}}
    - {tool: create_directory, args: {path: "{{trace_id}}/src"}}
    - {tool: write_file, args: {path: "{{trace_id}}/src/main.py", content: pass}}
    - tool: directory_tree
      args: {path: "{{trace_id}}"}
      as: tree
      expect: [{name: src, type: directory, children: [{name: main.py, type: file}]}]
    - {tool: read_text_file, args: {path: "{{trace_id}}/src/{{tree.0.children.0.name}}"}}
  expected: pass

- id: search-then-read
  family: folders
  steps:
    - {tool: create_directory, args: {path: "{{trace_id}}"}}
    - {tool: write_file, args: {path: "{{trace_id}}/plan.md", content: the plan}}
    - {tool: write_file, args: {path: "{{trace_id}}/plan.txt", content: another file}}
    - {tool: search_files, args: {path: "{{trace_id}}", pattern: "*.md"}, as: found}
    - {tool: read_text_file, args: {path: "{{found}}"}}
  expected: the plan

- id: move
  family: folders
  steps:
    - {tool: write_file, args: {path: "{{trace_id}}-old.txt", content: moved}}
    - {tool: move_file, args: {source: "{{trace_id}}-old.txt", destination: "{{trace_id}}-new.txt"}}
    - {tool: read_text_file, args: {path: "{{trace_id}}-old.txt"}, error: true, expect: ENOENT}
    - {tool: read_text_file, args: {path: "{{trace_id}}-new.txt"}}
  expected: moved

- id: a-bad-write-is-refused
  family: refusals
  steps:
    - {tool: write_file, args: {path: "{{trace_id}}.txt", content: kept}}
    - {tool: write_file, args: {path: "{{trace_id}}.txt"}, error: true}
    - {tool: read_text_file, args: {path: "{{trace_id}}.txt"}}
  expected: kept
