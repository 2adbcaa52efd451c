// A reporter for Playwright, which runs beside the project's own.
'use strict';
const { Report } = require('./report.cjs');

module.exports = class {
  constructor() {
    this.report = new Report('playwright', process.env.TRUELOOP_PLAYWRIGHT_REPORT);
    delete process.env.PW_TEST_REPORTER;
  }

  printsToStdio() {
    return false;
  }

  onBegin(config, suite) {
    this.suite = suite;
  }

  onEnd() {
    for (const test of this.suite ? this.suite.allTests() : []) {
      const [, project, , ...titles] = test.titlePath();
      const last = test.results[test.results.length - 1] || { errors: [] };
      this.report.add({
        file: fileOf(test),
        titles: project ? [`[${project}]`, ...titles] : titles,
        ms: last.duration,
        attachments: test.results.flatMap((result) => result.attachments.map(({ path }) => path)).filter(Boolean),
        ...outcome(test, last),
      });
    }
    this.report.write();
  }
};

// The file that Playwright loaded. The test's own location may be in a helper.
function fileOf(test) {
  let suite = test.parent;
  while (suite.parent.parent.parent) suite = suite.parent;
  return suite.location.file;
}

function outcome(test, last) {
  if (test.expectedStatus === 'skipped' && last.status === 'skipped') {
    const why = test.annotations.find(({ type }) => type === 'skip' || type === 'fixme');
    return { status: 'skipped', detail: why && why.description };
  }
  if (last.status === test.expectedStatus) {
    return last.status === 'passed' ? { status: 'passed' } : { status: 'skipped', detail: 'expected test failure' };
  }
  const errors = last.errors.map((error) => error.stack || error.message || error.value).join('\n\n');
  return { status: 'failed', detail: errors || (last.status === 'passed' ? 'expected to fail, but passed' : 'never finished') };
}
