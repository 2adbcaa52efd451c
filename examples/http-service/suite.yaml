# Three rounds on a small HTTP service, with no key. In a copy of this folder:
#
#   trueloop improve suite.yaml --patch patches/1-orders.patch --patch patches/2-weights.patch \
#     --patch patches/3-complaints.patch --html report.html
#
# The patches stand in for a proposer; `--agent claude` has one write its own. The shop and its cases are made up.
name: help-desk
cases: cases.yaml
dev:
  start: python3 service.py {port}
target:
  http: {url: "http://127.0.0.1:{port}/ask", body: {question: "{{input}}"}, output: $.answer}
concurrency: 4
timeout: 120
improve:
  goal: Answer a shop's customers correctly and kindly.
  editable:
    skill: [desk.py]
    context: [complaint.md]
  private: [judge.py, patches/]
  load: python3 -c "import desk"
  guards:
    - {name: reply length, metric: size, files: complaint.md, at_most: 300}
  stop: {rounds: 3}
