// Follows the tree and the chosen session. All is asked for, and nothing pushed, so a hidden window
// costs the guest nothing.
import {Connection, pause} from "./connection.js";
import {clock, element, find, setText} from "./dom.js";
import {listenForInput} from "./input.js";
import {drawSeen} from "./outline.js";
import {Screen} from "./screen.js";
import {Timeline} from "./timeline.js";
import {drawTree, toneOf} from "./tree.js";

const POLL_MS = 400;
const RECONNECT_MS = 2000;

let connection = null;
let chosen = null; // {id, timeline, and the versions of `seen` and `shown` that are drawn}
let controlled = null; // the id of the session that this window has taken over

const call = (method, params) => connection.call(method, {session: chosen.id, ...params});
const screen = new Screen();

function complain(text) {
    find("#problem").hidden = !text;
    setText(find("#problem"), text);
}

const attempt = (promise) => promise.catch(({message}) => complain(message));

function choose(id) {
    chosen = {id, timeline: new Timeline()};
    history.replaceState(null, "", `#${id}`);
    screen.clear();
}

// A session that has ended gives way to one that needs a person, or else to one that may write.
function follow(sessions) {
    const alive = sessions.filter(({state}) => state !== "ending");
    const session =
        alive.find(({id}) => id === (controlled ?? location.hash.slice(1))) ??
        alive.find(({handoff}) => handoff) ??
        alive.find(({read_only}) => !read_only) ??
        alive[0];
    if (session && session.id !== chosen?.id) choose(session.id);
    return session;
}

function drawControl() {
    const isMine = controlled !== null;
    document.body.classList.toggle("controlled", isMine);
    find("#take").hidden = isMine;
    find("#give").hidden = find("#in-control").hidden = !isMine;
    find("#address").readOnly = !isMine;
    for (const control of document.querySelectorAll("#keys, #tabs, form button, #dialog input"))
        control.disabled = !isMine;
}

function drawHeader(session, {sessions, disclosure, budget}) {
    document.title = `${sessions.some(({handoff}) => handoff) ? "Help wanted · " : ""}Carrel`;
    setText(find("#session"), session.id);
    setText(find("#state"), session.state);
    find("#state").className = `badge ${toneOf(session.state)}`;
    setText(find("#disclosure"), disclosure);
    find("#disclosure").hidden = false;
    find("#budget").hidden = !budget;
    if (budget) {
        const {remaining, total} = budget;
        Object.assign(find("#budget meter"), {max: total, low: total / 5, optimum: total});
        find("#budget meter").value = remaining;
        setText(find("#budget span"), `${+remaining.toFixed(1)} of ${+total.toFixed(1)} bits left`);
    }
    find("#take").disabled = Boolean(session.control);
    setText(find("#take"), session.control ? "Someone has control" : "Take over");
    find("#handoff").hidden = !session.handoff;
    setText(find("#reason"), session.handoff?.reason ?? "");
}

function drawShown({shown}) {
    const item = ({handle, time_ms, untrusted_text}) =>
        element("li", "", element("small", "", `[${handle}] at ${clock(time_ms)}`),
                element("pre", "", untrusted_text));
    const latestFirst = shown.toSorted((one, other) => other.time_ms - one.time_ms);
    find("#shown").hidden = shown.length === 0;
    find("#shown ol").replaceChildren(...latestFirst.map(item));
}

async function refresh() {
    const state = await connection.call("watch.state");
    const session = follow(state.sessions);
    if (!session) return;
    drawHeader(session, state);
    drawTree(state.sessions, session.id);
    screen.state = session.state;
    if (document.hidden) return;
    for (const [name, draw] of [["seen", drawSeen], ["shown", drawShown]]) {
        if (chosen[name] !== session[name]) draw(await call(`watch.${name}`));
        chosen[name] = session[name];
    }
    chosen.timeline.add(await call("watch.records", {after: chosen.timeline.next}));
}

async function takeOver() {
    complain("");
    controlled = chosen.id;
    drawControl();
    find("#keys").focus({preventScroll: true});
    await attempt(call("takeover"));
    controlled = null;
    drawControl();
}

// A call fails if its session has just ended, and the next round follows another.
async function repeat(step, rest) {
    for (const own = connection; own.isOpen; await rest()) await step().catch(() => {});
}

find("#take").onclick = takeOver;
find("#give").onclick = () => attempt(call("takeover.end"));
find("#decline").onclick = () => {
    attempt(call("handoff.decline"));
    if (controlled) attempt(call("takeover.end"));
};
listenForInput(screen, async (input) => {
    if (!controlled) return;
    const outcome = await attempt(call("takeover.input", input));
    if (input.kind !== "move" && outcome)
        complain(/^(ok|dialog|download)$/.test(outcome.status) ? "" :
            `The browser did not take that: ${outcome.status}.`);
    screen.hurry();
});
drawControl();

for (;; await pause(RECONNECT_MS)) {
    connection = new Connection();
    if (await connection.opened) {
        complain("");
        await Promise.all([
            repeat(refresh, () => pause(POLL_MS)),
            repeat(() => screen.refresh(() => call("watch.screen")), () => screen.rest()),
        ]);
    }
    complain("Not connected. The session has ended, or this address has been closed or is full.");
    setText(find("#state"), "disconnected");
    find("#state").className = "badge bad";
    find("#take").disabled = find("#handoff").hidden = true;
    screen.note("the last picture", true);
}
