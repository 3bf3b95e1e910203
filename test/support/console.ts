import { join } from "node:path";
import type { BrowserContextOptions, Page } from "playwright-core";
import { expect } from "vitest";
import { openPage, seriousViolations } from "./browser.js";
import { watch } from "./confined.js";
import { CLI, type World } from "./world.js";

export async function startConsole(world: Pick<World, "start">, ...flags: string[]) {
  const served = watch(world.start(process.execPath, [CLI, "console", ...flags]));
  await served.until("#token=");
  const link = served.output().trim();
  return { ...served, link, origin: new URL(link).origin };
}

/** A page on which no script may fail, and nothing may be fetched from elsewhere or break its policy. */
export async function visit(link: string, options?: BrowserContextOptions) {
  const page = await openPage(options);
  const faults: string[] = [];
  page.setDefaultTimeout(30_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("console", (message) => message.text().includes("Content Security") && faults.push(message.text()));
  page.on(
    "request",
    (request) => request.url().startsWith(new URL(link).origin) || faults.push(request.url()),
  );
  await page.goto(link);
  return {
    page,
    sees: (text: string | RegExp) => page.getByText(text).first().waitFor(),
    press: (name: string) => page.getByRole("button", { name, exact: true }).last().click(),
    follow: (name: string | RegExp) => page.getByRole("link", { name, exact: true }).first().click(),
    /** Checks the screen as it is now. With SCREENSHOTS set to a folder, it is saved there in each display style. */
    async inspect(name: string, look: keyof typeof LOOKS = "light") {
      for (const each of process.env.SCREENSHOTS ? Object.keys(LOOKS) : [look]) {
        await dress(page, each);
        if (process.env.SCREENSHOTS)
          await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${each}.png`) });
        expect(await seriousViolations(page), `${name}, ${each}`).toEqual([]);
        expect(
          await page.evaluate("document.documentElement.scrollWidth - innerWidth"),
          `${name}, ${each}`,
        ).toBeLessThanOrEqual(0);
      }
      await dress(page, "light");
      expect(await page.locator("body img, body iframe, body marquee").count()).toBe(0);
      expect(await page.locator("body").innerText()).not.toMatch(/[\u202e\p{Cc}](?<![\n\t])/u);
      expect(faults).toEqual([]);
    },
  };
}

const LOOKS = { light: ["light", 1280], dark: ["dark", 1280], phone: ["light", 375] } as const;

async function dress(page: Page, look: string) {
  const [colorScheme, width] = LOOKS[look];
  await page.emulateMedia({ colorScheme });
  await page.setViewportSize({ width, height: 860 });
}
