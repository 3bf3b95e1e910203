// The entry point of the report's page: verifies the embedded records, then renders the result.
import "../shared/base.css";
import "./report.css";
import { render } from "preact";
import { checkPage } from "./check.js";
import { Checking, ReportPage, Unreadable } from "./report.js";

async function show(): Promise<void> {
  const page = document.getElementById("page") ?? document.body;
  page.replaceChildren();
  render(<Checking done={0} total={0} />, page);
  const checked = await checkPage((done, total) => render(<Checking done={done} total={total} />, page));
  render(
    typeof checked === "string" ? <Unreadable flaw={checked} /> : <ReportPage checked={checked} />,
    page,
  );
}

document.addEventListener("DOMContentLoaded", show);
