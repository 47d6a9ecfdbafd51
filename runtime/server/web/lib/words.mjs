// The API's codes, in people's words.

import { t } from "./language.mjs";

/** @type {Record<string, string>} */
const WORDS = {
  script: t("Script"),
  http: "HTTP",
  prompt: t("Prompt"),
  workflow: t("Workflow"),
  mcp: "MCP",
  instructions: t("Instructions"),
  native: t("Built in"),

  readonly: t("Read-only"),
  write: t("Writes"),
  dangerous: t("Dangerous"),

  active: t("Active"),
  draft: t("Draft"),
  tested: t("Tested draft"),
  deprecated: t("Deprecated"),
  disabled: t("Disabled"),
  archived: t("Deleted"),
  approved: t("Approved"),
  revoked: t("Revoked"),
  serving: t("Serving"),
  unpublished: t("Never published"),
  paused: t("Paused"),

  success: t("Success"),
  error: t("Failed"),
  timeout: t("Timed out"),
  cancelled: t("Cancelled"),
  running: t("Running"),
  interrupted: t("Interrupted"),
  awaiting_approval: t("Awaiting approval"),
  queued: t("Queued"),
  skipped: t("Skipped"),
  live: t("Live"),
  test: t("Test"),
  mock: t("Mock"),

  green: t("Healthy"),
  amber: t("Unsteady"),
  red: t("Failing"),
  execute: t("Call skills"),
  edit: t("Call and edit"),
  admin: t("Admin"),
  added: t("Added"),
  removed: t("Removed"),
  changed: t("Changed"),

  string: t("Text"),
  integer: t("Whole number"),
  number: t("Number"),
  boolean: t("Yes or no"),
  array: t("List"),
  object: t("Object"),

  not_found: t("Not found"),
  not_ready: t("Not ready"),
  forbidden: t("Not allowed"),
  invalid_params: t("Wrong parameters"),
  rate_limited: t("Too many calls"),
  declined: t("Declined"),
  invalid_output: t("The result does not fit its schema"),
  output_too_large: t("The result is too large"),
  overloaded: t("Overloaded"),
  confirmation_required: t("Needs approval"),
  skill_error: t("The skill raised an error"),
  crashed: t("The skill crashed"),
  upstream_error: t("The service answered with an error"),
  unreachable: t("The service did not answer"),
  model_error: t("The model failed"),
  template_error: t("A template failed"),
  step_failed: t("A step failed"),
  internal: t("The server failed"),
  invalid_skill: t("The skill is not valid"),
  invalid_request: t("Not accepted"),
  conflict: t("Conflict"),
  stale: t("Changed meanwhile"),
  unauthorized: t("Wrong token"),

  not_loaded: t("Not loaded"),
  not_in_agent: t("Not one of the agent's skills"),
  manual_only: t("Manual only"),
  not_shortlisted: t("Not shortlisted"),
  not_chosen: t("Not chosen"),
  reselected: t("Re-selected"),
  refused: t("Refused"),
  failed: t("Failed"),
  ran: t("Ran"),
};

/** @type {(code: string) => string} */
export const word = (code) => WORDS[code] ?? code;

/** @type {(codes: string[]) => [string, string][]} */
export const worded = (codes) => codes.map((code) => [code, word(code)]);
