id: repair-page
task: Correct page.html so that it agrees with product.json. Keep its layout, and every statement that is right.
checks:
  content: trueloop content check page.html --source product.json --profile profile --junit {report}
protect: [product.json, "profile/**"]
