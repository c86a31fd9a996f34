// A session's audit records, each on one line. An outcome joins its action, and an answer its
// question.
import {badge, clock, element, find} from "./dom.js";

const MOST_LINES = 500;
const UNSHOWN = new Set("seq time tenant session event prev hash by verb ask rule".split(" "));
const NOISE = /^(egress\.allowed|budget\.charge|watch\.(listen|connect|disconnect))$/;
const REFUSAL = /denied|denials|blocked|failed|exceeded|refused|expired|full|out_of_memory/;
const OF_A_PERSON = /^(handoff|takeover|show)/;
const SUCCESS = /^(ok|dialog|download)$/;
const BARE = /^(url|question|reason|detail|person|host|method|path|child|status)$/;

function detailsOf(record) {
    const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    return Object.entries(record)
        .filter(([key, value]) => !UNSHOWN.has(key) && ![null, false, ""].includes(value))
        .map(([key, value]) =>
            BARE.test(key) ? element("bdi", "", shown(value)) :
            key === "handle" ? `[${value}]` : element("bdi", "faint", `${key}=${shown(value)}`));
}

const statusBadge = (status, text = status) => badge(text, SUCCESS.test(status) ? "good" : "bad");

export class Timeline {
    next; // where the log goes on
    #list = find("#timeline ol");
    #actions = []; // [verb, line] of each that has no outcome yet
    #questions = new Map();

    constructor() {
        this.#list.replaceChildren();
    }

    add({records, next}) {
        this.next = next;
        for (const record of records) this.#take(record);
        while (this.#list.children.length > MOST_LINES) this.#list.lastChild.remove();
        this.#actions = this.#actions.filter(([, line]) => line.isConnected);
        for (const [number, line] of this.#questions)
            if (!line.isConnected) this.#questions.delete(number);
    }

    #take(record) {
        const {event, verb} = record;
        const hasOwnRecord = event === "page" && (verb === "handoff" || verb === "show");
        if (NOISE.test(event) || hasOwnRecord) return;
        if (event === "page") this.#actions.push([verb, this.#addLine(record, verb)]);
        else if (event === "page.outcome") this.#addOutcome(record);
        else if (event === "ask") this.#addQuestion(record);
        else if (event === "answer") this.#addAnswer(record);
        else this.#addLine(record, event);
    }

    #addLine(record, name, details = detailsOf(record)) {
        const tone = REFUSAL.test(name) ? "bad" : OF_A_PERSON.test(name) ? "yours" : "";
        const line = element("span", "", element("b", tone, name), ...details);
        this.#list.prepend(element("li", "", element("time", "", clock(record.time)), line));
        return line;
    }

    #addOutcome(record) {
        const {verb, outcome, role, name} = record;
        const index = this.#actions.findIndex(([begun]) => begun === verb);
        if (verb === "show" && outcome === "ok") return;
        const line = index < 0 ? this.#addLine(record, verb, []) :
            this.#actions.splice(index, 1)[0][1];
        line.append(" ", element("span", "", role, name && element("q", "", name),
                                 statusBadge(outcome)));
    }

    #addQuestion(record) {
        const details = [element("q", "", record.question),
                         element("span", "faint", `${+record.bits.toFixed(2)} bits`)];
        this.#questions.set(record.ask, this.#addLine(record, "ask", details));
    }

    #addAnswer(record) {
        const {ask, status, value} = record;
        const line = this.#questions.get(ask) ?? this.#addLine(record, "answer", []);
        line.append(" ", statusBadge(status, status === "ok" ? JSON.stringify(value) : status));
    }
}
