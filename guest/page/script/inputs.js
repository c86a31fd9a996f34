// Putting text into an input or a text area, a row of boxes, or the segments of a date.

const WIDEST_BOX = 80; // pixels, of one that holds a part of a code
const MAX_PRESSED_TEXT = 64; // characters that are tried again, one key at a time
const ADVANCE_PATIENCE_MS = 250;
const PAUSE_MS = 500;
const SUGGESTS = "[role=combobox], [aria-autocomplete], [aria-haspopup=listbox]";
const PLAIN_AMOUNT = /^(-?)[$€£¥]? ?(-?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d*)?) ?[$€£¥%]?$/;

function announceChange(field) {
    field.dispatchEvent(new Event("input", {bubbles: true, composed: true}));
    field.dispatchEvent(new Event("change", {bubbles: true}));
}

function assign(field, value) {
    field.value = value;
    announceChange(field);
}

// A browser drops or rounds a value that does not suit the input.
function suits(field, text) {
    const trial = field.cloneNode();
    trial.value = text;
    if (field.type === "range") return text.trim() !== "" && Number(trial.value) === Number(text);
    return (
        text === "" ||
        (field.type === "color" ? trial.value === text.toLowerCase() : trial.value !== "")
    );
}

function amountOf(text) {
    const [, sign, digits = ""] = text.trim().match(PLAIN_AMOUNT) ?? [];
    // A double cannot tell two card numbers apart, and the zeros of a code count.
    if (!/\d/.test(digits) || /^0\d|\d{16}/.test(digits)) return null;
    return Number(sign + digits.replaceAll(",", ""));
}

// Whether `value` is `text` as a page may have formatted it. 1234 is not 12.34, nor is -5 5.
function meansTheSame(text, value) {
    const [meant, held] = [amountOf(text), amountOf(value)];
    if (meant !== null && held !== null) return meant === held;
    if (/^\d+,\d\d?$/.test(text) && held !== null) return amountOf(text.replace(",", ".")) === held;
    const local = /^\s*\+/.test(text) ? value : value.replace(/^\+\d{1,3}\b/, "");
    if (coreOf(text) !== coreOf(value) && coreOf(text) !== coreOf(local)) return false;
    // Between digits, and around the text, separators may go. Elsewhere they carry meaning.
    const kept = text.trim().replace(/(?<=^|[\d)])[ ()./-]+(?=[\d(])|[ -]/g, "");
    return kept.match(SEPARATORS)?.every((mark) => value.includes(mark)) ?? true;
}

// What the field should hold. An email or number input does not say where its caret is.
function expectedValues(field, before, {text, at}) {
    const put = (start, end) => before.slice(0, start) + text + before.slice(end);
    // The text takes the place of a pattern's blanks: (___) ___-____.
    if (at === "end" && field instanceof HTMLInputElement && before.includes("__"))
        return [before.replace(SEPARATORS, "") + text, before + text];
    if (at !== "caret")
        return [at === "all" ? text : at === "start" ? text + before : before + text];
    if (field.selectionStart !== null) return [put(field.selectionStart, field.selectionEnd)];
    const selected = String(getSelection()).length;
    return Array.from({length: before.length - selected + 1}, (_, at) => put(at, at + selected));
}

function holdsText(field, expected, {host, isCode}) {
    const {value, selectionStart, selectionEnd} = field;
    if (expected === value) return !field.validity.badInput;
    if (isCode) return coreOf(value) === expected;
    if (host || field.type === "password" || field instanceof HTMLTextAreaElement) return false;
    // An autocomplete may offer the rest of a word, selected so that the next key replaces it.
    const offers =
        selectionStart > 0 && selectionStart < selectionEnd && selectionEnd === value.length;
    if (offers && value.slice(0, selectionStart).toLowerCase() === expected.toLowerCase())
        return true;
    return meansTheSame(expected, value);
}

// Not by keys: a list of suggestions takes Home and End for itself.
function placeCaret(field, at) {
    if (at === "caret") return;
    field.select();
    if (at !== "all")
        getSelection().modify("move", at === "start" ? "backward" : "forward", "documentboundary");
}

function* typeAtOnce(field, text) {
    const [head, last] = splitLastKey(text);
    if (!text && (field.value || field.validity.badInput)) yield {key: "Backspace"};
    running.sent = !last;
    if (head) yield {insert: head};
    if (head && last) yield* nextFrame();
    running.sent = focusedElement() === field;
    if (last && running.sent) yield {key: last};
}

// Follows the focus through `boxes`. Returns those that got a key, or null if it went elsewhere.
function* typeByKeys(boxes, {text, at}) {
    const used = new Set([boxes[0]]);
    const characters = [...(boxes.length > 1 ? text.replace(/[ -]/g, "") : text)];
    for (const [index, character] of characters.entries()) {
        const last = [...used].at(-1);
        const isStuck = () => focusedElement() === last && last.value.length === last.maxLength;
        if (index && boxes.length > 1) yield* waitUntil(() => !isStuck(), ADVANCE_PATIENCE_MS);
        const box = focusedElement();
        if (!boxes.includes(box)) return null;
        if (!used.has(box) && at === "all") box.select();
        used.add(box);
        running.sent = index === characters.length - 1;
        yield character < " " ? {insert: character} : {key: character};
        yield* nextFrame();
    }
    return [...used];
}

// The field, and the inputs after it that may take the rest of a code or a card's number.
function boxesFrom(field) {
    const isBox = (node) =>
        node instanceof HTMLInputElement &&
        takesText(node) &&
        (node.maxLength > 0 || boundingRect(node).width <= WIDEST_BOX);
    const inputs = fieldsAround(field);
    const rest = inputs.slice(inputs.indexOf(field));
    const end = rest.findIndex((node) => !isBox(node));
    return isBox(field) ? rest.slice(0, end < 0 ? rest.length : end) : [field];
}

function* putBack(field, values, caret) {
    running.sent = false;
    const changed = () => [...values].filter(([node, value]) => node.value !== value);
    if (changed().length === 1 && changed()[0][0] === field && focusedElement() === field) {
        field.select();
        yield values.get(field) ? {insert: values.get(field)} : {key: "Backspace"};
        yield* nextFrame();
    }
    for (const [node, value] of changed()) {
        assign(node, value);
        yield* nextFrame();
    }
    if (field.validity.badInput) assign(field, values.get(field));
    focusOn(field);
    if (caret[0] !== null) field.setSelectionRange(...caret);
    if (changed().some(([node, value]) => !holdsText(node, value, {}))) throw new Refusal("failed");
}

// A field that ignores all input would otherwise say `ok` to a right guess at its masked value.
function* provesToBeLive(field, {at, secret}, isRight, clear) {
    const before = valueOf(field);
    if (at !== "all" || !before || !isRight() || !(secret || isConcealed(field))) return true;
    yield* clear();
    yield* nextFrame();
    return valueOf(field) !== before;
}

function noteOwnInput(field, before, {given, at, secret}) {
    if (secret) return;
    const {value, selectionStart, selectionEnd} = field;
    noteOwnEdit(field, at === "all" || !coreOf(before) ? "" : before, given);
    const isAlone = at === "all" || before === "";
    if (!isAlone || !given || ownTexts.has(field) || selectionStart !== selectionEnd) return;
    // The page has added digits of its own, as in 12.50 or +1 555 0100.
    setOwnTexts(field, [given], value);
    ownTexts.get(field).isRewritten = true;
}

function* enterInInput(field, job) {
    const {text, at} = job;
    const before = field.value;
    const caret = [field.selectionStart, field.selectionEnd];
    const expected = expectedValues(field, before, job);
    const boxes = boxesFrom(field);
    const values = new Map(boxes.map((box) => [box, box.value]));
    const roomIn = (box) => (box.maxLength < 0 || box.type === "number" ? Infinity : box.maxLength);
    const overflows = expected[0].length > roomIn(field);
    const room = boxes.reduce((sum, box) => sum + roomIn(box), 0);
    const spreads =
        boxes.length > 1 &&
        text.length > 1 &&
        text.length <= MAX_PRESSED_TEXT &&
        (overflows || field.maxLength < 0) &&
        expected[0].replace(/[ -]/g, "").length <= room;
    // It is longer than the secret that takes its place, and only the secret has to fit. A browser
    // holds neither a script's value to the limit, nor its form.
    const isPlaceholder = Boolean(job.host) && text.endsWith("-placeholder");
    if (overflows && !spreads && !isPlaceholder) throw new Refusal("too_long");

    const isRight = () => expected.some((value) => holdsText(field, value, job));
    const isLive = yield* provesToBeLive(field, job, isRight, function* () {
        field.select();
        yield {key: "Backspace"};
    });
    let status = "no_effect";
    for (const byKeys of spreads && !isPlaceholder ? [true] : [false, true]) {
        placeCaret(field, at);
        const {inputs} = running;
        let used = [field];
        if (byKeys) used = yield* typeByKeys(spreads ? boxes : used, job);
        else if (overflows) assign(field, text);
        else yield* typeAtOnce(field, text);
        // A list of suggestions waits for the typing to pause.
        if (Element.prototype.closest.call(field, SUGGESTS)) yield* waitFor(PAUSE_MS);
        yield {settle: true};
        if (!isConnected(field)) {
            // A page that has had the whole text may move on, or draw the field anew.
            const heir = focusedElement();
            const isCut =
                isPlainField(heir) &&
                heir.value &&
                heir.name === field.name &&
                used?.length === 1 &&
                !expected.some((value) => holdsText(heir, value, job));
            if (running.sent && !isCut) return;
            throw new Refusal("stale");
        }
        const changed = boxes.filter((box) => box.value !== values.get(box));
        const isSpread = (some) =>
            some?.length > 1 &&
            expected.some((value) => coreOf(value) === coreOf(some.map(valueOf).join("")));
        const holders = [used, changed].find(isSpread);
        if (holders) {
            for (const box of job.secret ? [] : holders) figures.earlier.set(box, box.value);
            return;
        }
        if (isLive && isRight()) return noteOwnInput(field, before, job);
        if (changed.length)
            status = field.value && text.startsWith(field.value) ? "too_long" : "bad_value";
        // A page that empties the field may have used the text, and must not get it twice.
        const wasEmptied = field.value === "" && running.inputs > inputs;
        yield* putBack(field, values, caret);
        if (wasEmptied || overflows || !text || text.length > MAX_PRESSED_TEXT) break;
    }
    throw new Refusal(status);
}

// A date, a colour or a slider, whose own controls are the browser's and out of reach.
function* enterPicked(field, job) {
    const before = field.value;
    const trial = Object.assign(field.cloneNode(), {value: job.text});
    const isRight = () => field.value === trial.value;
    const isLive = yield* provesToBeLive(field, job, isRight, function* () {
        assign(
            field,
            field.type === "range"
                ? [field.min || 0, field.max || 100].find((end) => Number(end) !== Number(before))
                : "",
        );
        yield {pause: true};
    });
    running.sent = true;
    assign(field, job.text);
    yield {settle: true};
    if (isLive && isRight()) return noteOwnInput(field, before, job);
    const status = field.value === before ? "no_effect" : "bad_value";
    if (field.value !== before) assign(field, before);
    throw new Refusal(status);
}

function segmentsFrom(first) {
    const group = Element.prototype.closest.call(first, "[role=group]") ?? drawnParent(first);
    const all = [...selectWithin(group, "[role=spinbutton]")].filter(isSegment);
    return all.slice(all.indexOf(first));
}

// The text for each segment in turn. 2027-03-04 is put into the field's own order.
function partsFor(segments, text) {
    const parts = text.match(/\d+|\p{L}+/gu) ?? [];
    if (!/^\d{4}-\d\d-\d\d/.test(text)) return parts;
    const [year, month, day, ...time] = parts.filter((part) => part !== "T");
    const ordered = segments.slice(0, 3).map((segment) => {
        const most = Number(attribute(segment, "aria-valuemax"));
        return most > 31 ? year : most > 12 ? day : month;
    });
    return [...ordered, ...time];
}

function* typeInSegment(segment, part) {
    if (focusedElement() !== segment) focusOn(segment);
    yield* nextFrame();
    yield* press("Delete");
    for (const character of part) if (focusedElement() === segment) yield* press(character);
}

function* enterInSegments(first, job) {
    const {text, secret} = job;
    const segments = segmentsFrom(first);
    const parts = text ? partsFor(segments, text) : [""];
    if (parts.length === 0 || parts.length > segments.length) throw new Refusal("bad_value");
    const shown = (segment) => coreOf(valueOf(segment).replace(/\p{Cf}/gu, ""));
    const number = (segment) =>
        /^\d+$/.test(shown(segment)) ? shown(segment) : attribute(segment, "aria-valuenow");
    const contentOf = (segment) =>
        /^[ap]m$/.test(shown(segment)) ? shown(segment) : (number(segment) ?? "");
    const holdsPart = (part, index) =>
        /^\d/.test(part)
            ? Number(part) === Number(number(segments[index]) ?? NaN)
            : part
              ? shown(segments[index]).startsWith(part.toLowerCase())
              : !/\d/.test(shown(segments[index]));
    const before = segments.map(contentOf);
    const isRight = () => parts.every(holdsPart);
    const isLive = yield* provesToBeLive(first, job, isRight, () => press("Delete"));
    for (const [index, part] of parts.entries()) yield* typeInSegment(segments[index], part);
    running.sent = true;
    yield {settle: true};
    if (isLive && isRight()) {
        for (const segment of secret ? [] : segments.slice(0, parts.length))
            figures.earlier.set(segment, valueOf(segment));
        return;
    }
    running.sent = false;
    for (const [index, segment] of segments.entries())
        if (contentOf(segment) !== before[index]) yield* typeInSegment(segment, before[index]);
    const isRestored = segments.every((segment, index) => contentOf(segment) === before[index]);
    throw new Refusal(isRestored ? "bad_value" : "failed");
}
