export { checkReportFile, isReportFile, type ReportCheck } from "./read.js";
export { makeReport } from "./write.js";
