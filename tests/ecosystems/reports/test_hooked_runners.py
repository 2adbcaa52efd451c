"""Mocha, AVA and Playwright, and runners behind a script: the real ones."""

import json
import shutil

import pytest

from trueloop.ecosystems.node.canaries import with_canaries

from support.runners import Sample, need, statuses

MOCHA = """\
const assert = require('assert');
describe('cart', () => {
  it('fails', () => assert.strictEqual(1, 2));
  it('adds 茶', () => {});
  it.skip('waits');
  it('is retried', function () { this.retries(1); assert.ok(this.test.currentRetry()); });
  describe('hooked', () => { before(() => { throw new Error('no db'); }); it('is never run', () => {}); });
});
"""
AVA = """\
import test from 'ava';
test.serial('fails', t => t.is(1, 2));
test('adds', t => t.pass());
test.skip('waits', t => t.pass());
test.failing('is known', t => t.fail());
"""
PLAYWRIGHT = """\
const { test, expect } = require('@playwright/test');
test.describe('cart', () => {
  test('fails', async ({ page }) => { await page.setContent('<p>1</p>'); expect(1).toBe(2); });
  test('adds', () => {});
  test.skip('waits', () => {});
  test('is known', () => { test.fail(); expect(1).toBe(2); });
});
"""


def node_project(tmp_path, runner, script, files):
    files = {"package.json": json.dumps({"scripts": {"test": script}}), **files}
    return Sample(tmp_path, files).with_node_modules(runner)


def with_canary(path, source):
    return {path: with_canaries(path, source.encode(), "c0ffee")}


def apart_from_canaries(results):
    canaries = [case for case in results if "c0ffee" in case]
    assert {results[case].status for case in canaries} == {"failed"}
    return {case: status for case, status in statuses(results).items() if case not in canaries}


@pytest.mark.parametrize("script", ["mocha --bail --reporter dot", "mocha --expose-gc --parallel --jobs 2"])
def test_mocha(tmp_path, script):
    results = node_project(tmp_path, "mocha", script, with_canary("test/a.js", MOCHA)).run()
    assert apart_from_canaries(results) == {
        "test/a.js::cart > fails": "failed",
        "test/a.js::cart > adds 茶": "passed",
        "test/a.js::cart > waits": "skipped",
        "test/a.js::cart > is retried": "passed",
        "test/a.js::*": "error",
    }
    assert "1 !== 2" in results["test/a.js::cart > fails"].detail
    assert "no db" in results["test/a.js::*"].message


def test_ava(tmp_path):
    files = {**with_canary("test/a.mjs", AVA), "test/b.mjs": "import 'ava'; import './nowhere.mjs';"}
    results = node_project(tmp_path, "ava", "ava", files).run()
    assert apart_from_canaries(results) == {
        "test/a.mjs::fails": "failed",
        "test/a.mjs::adds": "passed",
        "test/a.mjs::waits": "skipped",
        "test/a.mjs::is known": "skipped",
        "test/b.mjs::*": "error",
    }
    assert results["test/a.mjs::fails"].message == "- 1 + 2"
    assert "nowhere.mjs" in results["test/b.mjs::*"].message


def test_playwright_with_its_screenshot_and_trace(tmp_path):
    need("chromium")
    browser = {"executablePath": shutil.which("chromium")}
    use = {"screenshot": "only-on-failure", "trace": "retain-on-failure", "launchOptions": browser}
    config = {"testDir": "e2e", "projects": [{"name": "web"}], "use": use}
    files = {
        **with_canary("e2e/a.spec.js", PLAYWRIGHT),
        "playwright.config.js": f"module.exports = {json.dumps(config)}",
    }
    sample = node_project(tmp_path, "@playwright/test", "playwright test", files)
    assert apart_from_canaries(sample.run()) == {
        "e2e/a.spec.js::[web] > cart > fails": "failed",
        "e2e/a.spec.js::[web] > cart > adds": "passed",
        "e2e/a.spec.js::[web] > cart > waits": "skipped",
        "e2e/a.spec.js::[web] > cart > is known": "skipped",
    }
    attached = {file.name: file.content[:4] for file in sample.attachments if file.case.endswith("fails")}
    assert (attached["test-failed-1.png"], attached["trace.zip"]) == (b"\x89PNG", b"PK\3\4")


def test_every_runner_behind_a_shell_script_reports_but_not_one_that_a_test_starts(tmp_path):
    nested = "it('starts one', function () { this.timeout(0); require('child_process').execSync('mocha inner.js'); });"
    files = {
        "all.sh": "mocha outer.js\njest a.test\nvitest run b.test\necho done\n",
        "outer.js": nested,
        "inner.js": "it('is part of a test', () => {});",
        "a.test.js": "test('a', () => {});",
        "b.test.mjs": "import { test } from 'vitest'; test('b', () => {});",
    }
    results = node_project(tmp_path, "mocha", "sh all.sh", files).run("npm test")
    assert statuses(results) == dict.fromkeys(("outer.js::starts one", "a.test.js::a", "b.test.mjs::b"), "passed")


def test_pytest_behind_make(tmp_path):
    need("make")
    sample = Sample(tmp_path, {"Makefile": "RUN = python -m pytest\ntest:\n\t$(RUN)\n", "test_a.py": "def test_a(): 0"})
    assert statuses(sample.run("make test")) == {"test_a.py::test_a": "passed"}
