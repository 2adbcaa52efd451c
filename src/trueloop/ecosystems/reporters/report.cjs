// The results of one run of Mocha, AVA or Playwright, in the JSON that reports/hooked.py reads.
'use strict';
// Taken now, since tests often replace these.
const { writeFileSync } = require('fs');
const { stringify } = JSON;

exports.Report = class Report {
  constructor(runner, file) {
    this.runner = runner;
    this.file = file;
    this.tests = [];
  }

  add(test) {
    this.tests.push(test);
    return test;
  }

  // A file that failed outside its tests: as it loaded, or in a hook.
  broken(file, detail) {
    this.add({ file, titles: [], status: 'error', detail });
  }

  write() {
    if (this.tests.length) writeFileSync(this.file, stringify({ trueloop: this.runner, tests: this.tests }));
  }
};
