# A page behind a login, in Chromium: `trueloop eval suite.yaml --html report.html`.
name: web-login
dev:
  start: python3 app.py {port}
target:
  browser:
    url: http://127.0.0.1:{port}/
    login:
      - {fill: {label: Name}, value: demo}
      - {fill: {label: Password}, value: open sesame} # A real one would be "{{env.APP_PASSWORD}}".
      - click: {role: button, name: Sign in}
      - see: {role: heading, name: Tasks of demo}
    # For the cases that have an input and no steps of their own.
    steps:
      - {fill: {label: New task}, value: "{{input}}"}
      - click: {role: button, name: Add}
      - read: {role: listitem}
    console_errors: fail
timeout: 90
cases:
  - {id: chinese, input: 续保车险, expected: 续保车险}
  - {id: markup-stays-text, input: <b>milk</b>, expected: <b>milk</b>}

  - id: ticking-lowers-the-count
    steps:
      - {fill: {label: New task}, value: Water the plants}
      - press: Enter
      - {read: {test_id: left}, expect: 1 left}
      - {read: {role: listitem}, as: task}
      - check: {role: checkbox, name: "{{task}}"}
      - read: {test_id: left}
    expected: 0 left

  - id: wrong-password
    steps:
      - goto: /login
      - {fill: {label: Name}, value: demo}
      - {fill: {label: Password}, value: a guess}
      - click: {role: button, name: Sign in}
      - read: {role: alert}
    expected: Wrong name or password
