// What scripts commonly do with Playwright. It prints what it saw, as JSON.

const {chromium} = require("playwright-core");

async function tour(browser, origin) {
    const seen = {};
    const context = await browser.newContext({viewport: {width: 500, height: 300}});
    const page = await context.newPage();
    await page.route("**/mocked", (route) => route.fulfill({body: "from the script"}));
    await page.goto(`${origin}/tour`);
    seen.routed = await page.evaluate(() => fetch("/mocked").then((reply) => reply.text()));
    seen.frame = await page.frameLocator("iframe").locator("h1").textContent();
    seen.odd = await page.evaluate((text) => text + text, "\0\ud800é");

    page.once("dialog", (dialog) => dialog.accept("typed"));
    seen.prompt = await page.evaluate(() => prompt("?"));

    const [popup] = await Promise.all([page.waitForEvent("popup"), page.click("#popup")]);
    seen.popup = await popup.locator("h1").textContent();

    const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
    seen.download = [download.suggestedFilename(), await download.failure()];

    await page.setInputFiles("input", __filename);
    seen.upload = await page.$eval("input", (input) => input.files[0].slice(0, 7).text());

    await page.exposeFunction("double", (number) => 2 * number);
    seen.exposed = await page.evaluate(() => window.double(21));
    seen.worker = await page.evaluate(
        () => new Promise((done) => {
            new Worker(URL.createObjectURL(new Blob(["postMessage(7)"]))).onmessage = (event) =>
                done(event.data);
        }),
    );
    seen.width = (await page.screenshot()).readUInt32BE(16);
    seen.product = (await (await browser.newBrowserCDPSession()).send("Browser.getVersion")).product;
    return seen;
}

async function main(url, origin) {
    const browser = await chromium.connectOverCDP(url);
    try {
        console.log(JSON.stringify(await tour(browser, origin)));
    } finally {
        await browser.close();
    }
}

main(...process.argv.slice(2));
