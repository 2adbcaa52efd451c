// Node's JUnit reporter, which says nothing of a test that has subtests. Here each gets a last one with its own result.
import { junit } from 'node:test/reporters';

const OWN_RESULT = 'trueloop: own result';

async function* withOwnResults(events) {
  let lastStarted = 0;
  for await (const event of events) {
    const { type, data } = event;
    if (type === 'test:start') lastStarted = data.nesting;
    if ((type === 'test:pass' || type === 'test:fail') && lastStarted > data.nesting) {
      const own = { ...data, name: OWN_RESULT, nesting: data.nesting + 1 };
      const onlySubtestsFailed = data.details.error?.failureType === 'subtestsFailed';
      yield { type: 'test:start', data: own };
      yield { type: onlySubtestsFailed ? 'test:pass' : type, data: own };
    }
    yield event;
  }
}

export default async function* (events) {
  yield* junit(withOwnResults(events));
}
