# Run `python make_pages.py` here first.
name: guest-houses
cases: pages.csv
target: {python: verifier:check}
score: [findings]
min_score: 0.4
improve:
  editable: {verification: [verifier.py]}
  objective: {metric: pass_rate, should: rise}
  guards: [{metric: recall, at_least: 0.95}]
