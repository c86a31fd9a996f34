// A task that takes real input is a generator. It yields each step, which carrel-page carries out
// before it calls nextStep(): see verbs/steps.h.

const FRAME_PATIENCE_MS = 100; // a frame that is out of sight is never drawn

// `sent` once all the text has gone in: if the page then leaves, it has taken it.
const running = {steps: null, sent: false, inputs: 0};

// Counts the edits that the browser itself has made.
onOwnEvent("input", () => running.inputs++);

function startSteps(steps) {
    Object.assign(running, {steps, sent: false});
    return nextStep({});
}

function nextStep({outcome}) {
    const {steps} = running;
    if (!steps) throw new Refusal("stale");
    // A task is over once it returns or throws: the next verb's key can overtake endSteps().
    running.steps = null;
    const {value, done} = steps.next(outcome);
    if (done) return {...value};
    running.steps = steps;
    return {step: value, sent: running.sent};
}

function endSteps() {
    running.steps?.return();
    running.steps = null;
    return {};
}

function* waitUntil(isSo, ms) {
    const end = performance.now() + ms;
    while (!isSo() && performance.now() < end) yield {pause: true};
}

const waitFor = (ms) => waitUntil(() => false, ms);

// Scripts finish with an event in a later task, or as the page is next drawn.
function* nextFrame() {
    let isDrawn = false;
    requestAnimationFrame(() => setTimeout(() => (isDrawn = true)));
    yield* waitUntil(() => isDrawn, FRAME_PATIENCE_MS);
}

function* press(key) {
    yield {key};
    yield* nextFrame();
}

// Every character but the last goes in at once. That one is pressed, for scripts that listen for
// keys.
function splitLastKey(text) {
    return /[ -~]$/.test(text) ? [text.slice(0, -1), text.slice(-1)] : [text, ""];
}
