// A person's own browser, driven by Playwright. Each line of input is JSON for the body of an async
// function of `page`, `context` and `problems`, and is answered by a line with its value or error.

const readline = require("node:readline");
const {chromium} = require("playwright-core");

const AsyncFunction = (async () => {}).constructor;

async function main(executablePath, timeout) {
    const browser = await chromium.launch({executablePath});
    const context = await browser.newContext({viewport: {width: 1280, height: 800}});
    context.setDefaultTimeout(Number(timeout));
    const problems = [];
    let page;
    context.on("weberror", (error) => problems.push(String(error.error())));
    context.on("console", (note) => note.type() === "error" && problems.push(note.text()));
    context.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`));
    for await (const line of readline.createInterface({input: process.stdin})) {
        if (!page || page.isClosed()) page = await context.newPage();
        const step = new AsyncFunction("page", "context", "problems", JSON.parse(line));
        console.log(JSON.stringify(await step(page, context, problems).then(
            (value) => ({value: value ?? null}), (error) => ({error: String(error)}))));
    }
    await browser.close();
}

main(...process.argv.slice(2));
