// Runs at the start of every Node process of a check. In one that is a test runner, it has each test's result written
// to a new file in the folder $TRUELOOP_REPORTS, and leaves the project's own reporters as they are.
'use strict';
const fs = require('fs');
const path = require('path');
const { pathToFileURL } = require('url');
const { Report } = require('./report.cjs');

const PROGRAM = /^(.*\/(@playwright\/test|playwright|mocha|ava|jest|jest-cli|vitest))\/(?:bin\/|entrypoints\/|lib\/cli\/)?(?:_?mocha|cli|jest|vitest)(?:\.[cm]?js)?$/;
const folder = process.env.TRUELOOP_REPORTS;

// A runner that a test starts is part of that test, so the variable goes no further.
function claimFile() {
  delete process.env.TRUELOOP_REPORTS;
  fs.mkdirSync(folder, { recursive: true });
  return path.join(folder, `${process.hrtime.bigint()}-${process.pid}.xml`);
}

function has(option) {
  return process.argv.some((word) => word.split('=')[0] === option);
}

function addOptions(...options) {
  const end = process.argv.indexOf('--');
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}

// What an experiment asks for. See `Order` in invocation.py.
function takeOrder() {
  const file = process.env.TRUELOOP_ORDER;
  return file ? JSON.parse(fs.readFileSync(file, 'utf8')) : { tests: [] };
}

// By files, since the tests in one may rely on each other. Hooks stay, whichever file they are in.
function keepMochaTests(root, tests) {
  const files = new Set(tests.map((test) => path.resolve(test.split('::')[0])));
  const suites = [root];
  for (const suite of suites) suites.push(...suite.suites);
  if (!suites.some((suite) => suite.tests.some((test) => files.has(test.file)))) return;
  for (const suite of suites) suite.tests = suite.tests.filter((test) => files.has(test.file));
}

function mocha(home) {
  const order = takeOrder();
  const exported = require(home);
  const { prototype } = (exported.default || exported).Runner;
  const emit = prototype.emit;
  const latest = new Map(); // A test that has passed may still fail, by calling `done` twice.
  let report;
  // Before version 6, Mocha refuses `--no-bail`.
  const canUndoBail = parseInt(require(`${home}/package.json`).version, 10) >= 6;
  if (order.fail_fast || canUndoBail) addOptions(order.fail_fast ? '--bail' : '--no-bail');
  prototype.emit = function (event, test, error) {
    // Not sooner: given options for Node, Mocha starts itself again.
    if (event === 'start' && !report) {
      report = new Report('mocha', claimFile());
      process.on('exit', () => report.write());
      keepMochaTests(this.suite, order.tests);
    }
    if (order.marks && ['suite', 'test'].includes(event)) process.env.TRUELOOP_TEST = test.file || '';
    if (report && ['pass', 'fail', 'pending'].includes(event)) {
      const detail = error && [error.message, error.stack].filter(Boolean).join('\n');
      const status = { pass: 'passed', fail: 'failed', pending: 'skipped' }[event];
      const file = test.file || 'mocha.js';
      if (test.type !== 'test') report.broken(file, `${test.title}: ${detail}`);
      else if (latest.has(test)) Object.assign(latest.get(test), error && { status, detail });
      else latest.set(test, report.add({ file, titles: test.titlePath(), status, detail, ms: test.duration }));
    }
    return emit.apply(this, arguments);
  };
}

// AVA's TAP names a test's file only if there are several, and shortens it by what they share. Its events always do.
async function ava(home) {
  const report = new Report('ava', claimFile());
  addOptions('--no-fail-fast');
  const { prototype } = (await import(pathToFileURL(path.join(home, 'lib/run-status.js')))).default;
  const emit = prototype.emitStateChange;
  const selected = new Map();
  prototype.emitStateChange = function (event) {
    const { type, testFile: file, title, err } = event;
    const key = `${file}\0${title}`;
    if (type === 'selected-test') {
      const skipped = event.skip || event.todo;
      const start = skipped ? { status: 'skipped' } : { status: 'failed', detail: 'never finished' };
      selected.set(key, report.add({ file, titles: [title], ...start }));
    } else if (type === 'test-passed') {
      const end = event.knownFailing ? { status: 'skipped', detail: 'expected test failure' } : { status: 'passed' };
      Object.assign(selected.get(key), end, { ms: event.duration });
    } else if (type === 'test-failed') {
      Object.assign(selected.get(key), { detail: avaError(err), ms: event.duration });
    } else if (file && (err || ['worker-failed', 'missing-ava-import', 'process-exit'].includes(type))) {
      report.broken(file, err ? avaError(err) : type);
    }
    return emit.apply(this, arguments);
  };
  process.on('exit', () => report.write());
}

function avaError(error) {
  const values = (error.formattedDetails || error.values || []).map(({ label, formatted }) => `${label}\n${formatted}`);
  const changed = values.join('\n').split('\n').filter((line) => /^(?:\x1b\[\d+m)*[-+] /.test(line));
  const headline = error.message || changed.slice(0, 2).join(' ') || `${error.assertion || 'the test'} failed`;
  return [headline, ...values, error.formattedError, error.stack].filter(Boolean).join('\n');
}

function playwright() {
  if (process.argv[2] !== 'test' || has('--list')) return;
  process.env.TRUELOOP_PLAYWRIGHT_REPORT = claimFile();
  process.env.PW_TEST_REPORTER = path.join(__dirname, 'playwright.cjs');
}

function jest() {
  addOptions('--json', `--outputFile=${claimFile()}`);
}

function vitest() {
  const shown = has('--reporter') ? [] : ['--reporter=default'];
  addOptions(...shown, '--reporter=junit', `--outputFile.junit=${claimFile()}`);
}

const RUNNERS = { mocha, ava, playwright, '@playwright/test': playwright, jest, 'jest-cli': jest, vitest };

if (folder && process.argv[1] && fs.existsSync(process.argv[1])) {
  const [, home, name] = PROGRAM.exec(fs.realpathSync(process.argv[1])) || [];
  if (home && fs.existsSync(path.join(home, 'package.json'))) RUNNERS[name](home);
}
